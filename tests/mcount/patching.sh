#!/usr/bin/env bash
# Patchable entries: patching beside running code, switching, and modules that come and go.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount
need gcc clang

module=(-O2 -shared -fPIC "$here/traced.c")
[ "$arch" != aarch64 ] || compile gcc guarded.so "${module[@]}" -fpatchable-function-entry=1 \
    -mbranch-protection=standard -nostartfiles -Wl,-z,force-bti

compile "$CC" patching.o -c "$here/patching.c"
for compiler in gcc clang; do
    compile $compiler traced.o -O2 -fpatchable-function-entry=5 -c "$here/traced.c"
    for placement in -pie -no-pie; do
        build "$CC" patching $placement patching.o traced.o -lpcslot-mcount
        expect ok ./patching
    done
done

compile gcc first.so "${module[@]}" -fpatchable-function-entry=5
if [ "$arch" = aarch64 ]; then
    compile clang second.so "${module[@]}" -fpatchable-function-entry=2 -mbranch-protection=none
    echo '.section __patchable_function_entries, "aw"; .quad fib' >entry.s
    compile gcc odd.so "${module[@]}" entry.s -Wa,--noexecstack
else
    compile clang second.so "${module[@]}" -fpatchable-function-entry=5 -fcf-protection
    compile clang odd.so "${module[@]}" -fpatchable-function-entry=7
fi
build "$CC" modules "$here/modules.c" -lpcslot-mcount
expect ok ./modules
