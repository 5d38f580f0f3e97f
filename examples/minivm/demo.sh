#!/usr/bin/env bash
# Runs one program three times: untraced, under uftrace with resolution off, and under uftrace with
# libpcslot. Fails unless the second run alone goes wrong.
set -euo pipefail

die() {
    echo "demo: $*" >&2
    exit 1
}

[ $# = 1 ] || die "usage: demo.sh BUILD-DIRECTORY"
minivm=$1/examples/minivm/minivm
program=$(dirname "$0")/demo.mini
wanted=$'140\n1400'
[ -x "$minivm" ] || die "$minivm is not built"
command -v uftrace >/dev/null || die "uftrace is not installed"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0
unset PCSLOT_RESOLVE

indent() {
    sed 's/^/    /' "$@"
}

run() {
    timeout 60 "$@" >"$work/out" 2>"$work/err"
}

unexpected() {
    indent "$work/out" "$work/err" >&2
    die "$@"
}

run_right() {
    run "$@" || unexpected "this run failed"
    [ "$(<"$work/out")" = "$wanted" ] || unexpected "this run printed the wrong result"
    indent "$work/out"
}

record=(uftrace record --no-event -d "$work/trace")

echo "1. Untraced. minivm moves its running code, and deoptimises a live frame."
run_right "$minivm" "$program"

echo
echo "2. Under uftrace with PCSLOT_RESOLVE=off. uftrace returns to the addresses that it saved."
if run env PCSLOT_RESOLVE=off "${record[@]}" "$minivm" "$program"; then
    unexpected "this run should have failed"
fi
# On aarch64 a walk meets uftrace's trampoline first, and stops the program before that.
grep -E '^minivm: (returned into the poisoned|cannot leave .*UNKNOWN_TRAMPOLINE)' "$work/err" | indent ||
    unexpected "this run failed for another reason"

echo
echo "3. Under uftrace with libpcslot, which rewrites the saved addresses too."
run_right "${record[@]}" "$minivm" --show-stack "$program"
grep -q ' uftrace ' "$work/err" || unexpected "uftrace hooked no frame"
echo
echo "   The stack at the first collection:"
indent "$work/err"

uftrace replay -d "$work/trace" --no-pager --no-libcall -F call_managed -N stack_table_take \
    -N stack_table_print -N check -N '^heap_' -N roots_update -D 7 -f duration >"$work/replay" ||
    die "uftrace cannot replay the trace"
grep -q 'collect()' "$work/replay" || die "the trace has no collection"
echo
echo "   The start of the trace:"
head -n 16 "$work/replay" | indent
