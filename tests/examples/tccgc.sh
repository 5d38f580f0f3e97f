#!/usr/bin/env bash
# Code from libtcc moves while it is on the stack: untraced, under our hooks and under uftrace.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
tccgc=$builddir/examples/tccgc/tccgc
[ -x "$tccgc" ] || skip "libtcc is not installed"
unset PCSLOT_RESOLVE

# The result is the sum of the first ten pyramidal numbers. There is a collection for each of their
# 55 layers, which moves two scripts and frees the third. For the kth layer it finds k + 2 frames,
# of which two have called C, and so return through a tracer.
report() {
    printf 'result: 1210\nscripts: 110 moved, 55 freed\nframes: 330 rewritten, %d of them hooked' "$1"
}

expect "$(report 0)" "$tccgc"

tracer="$libdir/libpcslot-mcount.so $builddir/examples/tinytrace/.libs/tinytrace.so"
expect "$(report 110)" env LD_PRELOAD="$tracer" "$tccgc" 2>calls
grep -q '(0) = 1210$' calls || fail "the tracer missed the outermost call: $(tail calls)"

need uftrace
record=(uftrace record --no-event --no-libcall -d trace)
expect "$(report 110)" "${record[@]}" "$tccgc"
calls=$(uftrace report -d trace --no-pager -f call | awk '$2 == "collect" { print $1 }')
[ "$calls" = 55 ] || fail "the trace has '$calls' collections"

if PCSLOT_RESOLVE=off timeout 60 "${record[@]}" "$tccgc" >out 2>err; then
    fail "it works under uftrace with resolution off"
fi
grep -q '^tccgc: cannot move code' err || fail "the control said: $(<err)"
