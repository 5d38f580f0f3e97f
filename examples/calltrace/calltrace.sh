#!/usr/bin/env bash
# Runs a program under calltrace.
set -euo pipefail

die() {
    echo "calltrace: $*" >&2
    exit 2
}

[ $# -ge 2 ] || die "usage: calltrace.sh BUILD-DIRECTORY PROGRAM [ARGUMENT]..."
build=$(realpath "$1")
shift
tracer=$build/examples/calltrace/.libs/calltrace.so
[ -f "$tracer" ] || die "$tracer is not built"

# The stubs are named too. As a mere dependency they would come after the C library's mcount.
LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$build/.libs/libpcslot-mcount.so:$tracer exec "$@"
