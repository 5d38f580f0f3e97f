#!/usr/bin/env bash
# gdb finds the JIT interface in a library that was stripped as the manual says.
# shellcheck source=package/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'gdb needs ptrace'
need strip gdb

strip --strip-all -K __jit_debug_descriptor -K __jit_debug_register_code "$installed/libpcslot.so.0."*
compile "$CC" debugged "$here/debugged.c" -L"$installed" -Wl,-rpath,"$installed" -lpcslot
timeout 120 gdb -q -nx -batch -iex 'set debuginfod enabled off' -ex 'set environment PCSLOT_EVENTS=gdb' \
    -ex run -ex bt ./debugged >out 2>&1 || true
grep -q 'received signal SIGTRAP' out || skip "gdb cannot run a program here: $(<out)"
grep -Eq '^#[0-9]+ .* in generated \(' out || fail "gdb does not know the generated code: $(<out)"
