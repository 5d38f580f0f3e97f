#!/usr/bin/env bash
# A collector rewrites hooked return addresses, and stacks end where they should. This needs nothing
# but the C library, whichever that is.
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/package

links=(-pie)
[ ! -f "$libdir/libpcslot.a" ] || [ ${#sanitize[@]} != 0 ] || links+=(-static)
for link in "${links[@]}"; do
    build "$CC" collector -O2 -fPIE "$link" "$here/collector.c"
    expect '10 moved returns' ./collector
    build "$CC" stack_ends -O2 -fPIE "$link" "$here/stack_ends.c"
    expect ok ./stack_ends
done
