#!/usr/bin/env bash
# dlopen and dlclose of the libraries themselves, and of plug-ins that contain them.
# shellcheck source=hardening/common.sh
. "$(dirname "$0")/common.sh"
need_static_libraries
need_glibc "musl unloads nothing"

# plug_in NAME ARCHIVE ARGUMENT...: a shared object that exports all of a static library.
plug_in() {
    compile "$CC" "$1" -shared -Wl,--whole-archive "$libdir/$2" -Wl,--no-whole-archive "${@:3}"
}

plug_in one.so libpcslot.a
cp one.so two.so
compile "$CC" unload -O1 "$here/unload.c"
expect '' ./unload "$libdir/libpcslot.so" ./one.so ./one.so
expect '' ./unload ./one.so
expect '' ./unload ./one.so ./two.so ./two.so
# As a library that a plug-in needs.
compile "$CC" outer.so -shared -fPIC "$here/traced.c" -Wl,--no-as-needed ./one.so
expect '' ./unload ./outer.so

compile "$CC" patchable.so -O2 -shared -fPIC -fpatchable-function-entry=5 "$here/traced.c"
plug_in tracer.so libpcslot-mcount.a
build "$CC" unload_mcount "$here/unload_mcount.c"
expect '' ./unload_mcount "$libdir/libpcslot-mcount.so" ./patchable.so
expect '' ./unload_mcount ./tracer.so ./patchable.so

compile "$CC" loading -Wl,-z,now "$here"/{census,inject,loading}.c
status=0
timeout 300 ./loading ./one.so >log || status=$?
[ $status != 77 ] || skip "ptrace is not allowed"
[ $status = 0 ] || fail "status $status while loading"
