#!/usr/bin/env bash
# Walks from signals agree with libgcc's: two compilers, two levels, dynamic and static.
. "$(dirname "$0")/../lib.sh"
need gcc clang

program=$srcdir/tests/walk/libgcc.c
for compiler in gcc clang; do
    for level in -O0 -O2; do
        build $compiler dynamic $level -fomit-frame-pointer -Wl,-z,lazy "$program"
        expect equal ./dynamic timer
        expect equal ./dynamic step
    done
done

for plt in lazy now ibtplt; do
    build gcc bare -O2 -Wl,--no-ld-generated-unwind-info,-z,$plt "$program"
    expect equal ./bare step bare-plt
done

[ -f "$libdir/libpcslot.a" ] || skip "the static library was not built"
for link in -static '-static -Wl,--eh-frame-hdr' '-static-pie -Wl,--no-ld-generated-unwind-info'; do
    # shellcheck disable=SC2086
    compile gcc static -O2 $link "$program" "$libdir/libpcslot.a"
    expect equal ./static step bare-plt
done
