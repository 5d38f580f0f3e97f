#!/usr/bin/env bash
# Patchable entries on Windows, with the DLLs and with the static libraries.
# shellcheck source=portable/lib.sh
. "$(dirname "$0")/../portable/lib.sh"
here=$srcdir/tests/mcount

traced=(-O2 -fpatchable-function-entry=5 "$here/traced.c")
compile gcc traced.o -c "${traced[@]}"
# Without symbols, the linker cuts the name of the entries' section short.
compile gcc whole.dll -shared "${traced[@]}"
compile gcc stripped.dll -shared -s "${traced[@]}"

compile "$CC" patching.o -O1 -c "$here/patching_windows.c"
build "$CC" shared patching.o traced.o "$libdir/libpcslot-mcount.dll.a"
build_static "$CC" static patching.o traced.o "$libdir/libpcslot-mcount.a"
for program in ./shared ./static; do
    expect ok $program
    expect ok $program whole.dll stripped.dll
done
