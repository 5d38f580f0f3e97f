#!/usr/bin/env bash
# Patchable entries: patching beside running code, switching, and modules that come and go.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount
need gcc clang

compile "$CC" patching.o -c "$here/patching.c"
for compiler in gcc clang; do
    compile $compiler traced.o -O2 -fpatchable-function-entry=5 -c "$here/traced.c"
    for placement in -pie -no-pie; do
        build "$CC" patching $placement patching.o traced.o -lpcslot-mcount
        expect ok ./patching
    done
done

module=(-O2 -shared -fPIC "$here/traced.c")
compile gcc first.so "${module[@]}" -fpatchable-function-entry=5
compile clang second.so "${module[@]}" -fpatchable-function-entry=5 -fcf-protection
compile clang longer.so "${module[@]}" -fpatchable-function-entry=7
build "$CC" modules "$here/modules.c" -lpcslot-mcount
expect ok ./modules
