#!/usr/bin/env bash
# The real gdb names generated frames after they have moved, also beside a host's own interface.
# shellcheck source=events/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'gdb cannot trace an emulated process'
need gdb
export LC_ALL=C.UTF-8
debug=(timeout 120 gdb -q -nx -batch -iex 'set debuginfod enabled off')

# Each frame's function, and its line if it is in a minivm program.
frames() {
    sed -En 's/^#[0-9]+ +(0x[0-9a-f]+ in )?([^(]*[^ (]) \(.*\)( at .*\.mini(:[0-9]+))?.*/\2\4/p' | xargs -d '\n'
}

backtrace() {
    "${debug[@]}" -ex "set environment PCSLOT_EVENTS=$1" -ex 'break helper_print' -ex run -ex bt \
        --args "$minivm" "$here/nested.mini" 2>&1
}

backtrace gdb >out
grep -q '^Breakpoint 1,\|hit Breakpoint 1,' out || skip "gdb cannot run a program here: $(<out)"
wanted='helper_print call_helper inner:5 outer:10 call_managed helper_sum call_helper main:14 call_managed main'
[ "$(frames <out)" = "$wanted" ] || fail "the frames are '$(frames <out)': $(<out)"
backtrace off >out
[[ $(frames <out) == 'helper_print call_helper ??'* ]] || fail "names without the sink: $(<out)"

echo 'int hosts_own_function(void) { return 1; }' >own.c
$CC -c own.c -o own.o
build "$CC" host -O1 -rdynamic "$here/gdb_host.c"
"${debug[@]}" -ex run -ex bt -ex 'info address hosts_own_function' -ex continue -ex bt -ex continue \
    --args ./host own.o >out 2>&1
grep -q 'Symbol "hosts_own_function" is at' out || fail "the host's own code is lost: $(<out)"
grep -q 'exited normally' out || fail "the host failed: $(<out)"
# The second stop is after the end of the session, when a name could be stale.
[[ $(frames <out) == *'look café\x0aau lait run main '*'look ??'* ]] ||
    fail "the frames are '$(frames <out)': $(<out)"

[ -f "$libdir/libpcslot.a" ] || skip "the static library was not built"
compile "$CC" alone -O1 -D__jit_debug_descriptor=unknown_to_gdb -D__jit_debug_register_code=unseen \
    "$here/gdb_host.c" "$libdir/libpcslot.a"
"${debug[@]}" -ex run -ex bt --args ./alone own.o >out 2>&1
[[ $(frames <out) == *'look café\x0aau lait run main' ]] || fail "linked statically: $(<out)"
compile "$CC" joined "$here/gdb_host.c" "$libdir/libpcslot.a"
expect PCSLOT_ERR_UNSUPPORTED ./joined own.o
