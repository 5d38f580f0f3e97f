#!/usr/bin/env bash
# Some seconds of the torture program each: alone, under uftrace, and under uftrace -e.
# shellcheck source=torture/common.sh
. "${0%/*}/common.sh"

record_seconds=300
build_torture plain
survives timeout 300 ./plain "$seed" 15000
# uftrace's library would have to be loaded before a sanitizer's.
[ ${#sanitize[@]} = 0 ] || exit 0

build_torture pg -pg
traced_function=collect
survives record ./pg "$seed" 500 no-fibers
balanced ./pg
PCSLOT_RESOLVE=off breaks 'failed:' ./pg "$seed" 1000 no-fibers

# -t keeps the trace small. With fibers, it could not be balanced anyway.
survives record -t 10s ./pg "$seed" 10000 no-fibers
survives record -t 10s -e ./pg "$seed" 5000
