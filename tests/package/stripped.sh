#!/usr/bin/env bash
# gdb finds the JIT interface in a stripped library, and no other library binds to it.
# shellcheck source=package/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'gdb needs ptrace'
need strip gdb

strip --strip-all "$installed/libpcslot.so.0."*
compile "$CC" own.so -shared -fPIC "$here/own_interface.c"
expect 'its own' env LD_PRELOAD="$installed/libpcslot.so:./own.so" true

compile "$CC" debugged "$here/debugged.c" -L"$installed" -Wl,-rpath,"$installed" -lpcslot
timeout 120 gdb -q -nx -batch -iex 'set debuginfod enabled off' -ex 'set environment PCSLOT_EVENTS=gdb' \
    -ex run -ex bt ./debugged >out 2>&1 || true
grep -q 'received signal SIGTRAP' out || skip "gdb cannot run a program here: $(<out)"
grep -Eq '^#[0-9]+ .* in generated \(' out || fail "gdb does not know the generated code: $(<out)"
