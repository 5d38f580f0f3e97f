#!/usr/bin/env bash
# A collector rewrites hooked return addresses. It needs nothing but the C library, whichever that is.
. "$(dirname "$0")/../lib.sh"
program=$srcdir/tests/package/collector.c

build "$CC" shared -O2 "$program"
expect '10 moved returns' ./shared
if [ -f "$libdir/libpcslot.a" ] && [ ${#sanitize[@]} = 0 ]; then
    build "$CC" static -O2 -static "$program"
    expect '10 moved returns' ./static
fi
