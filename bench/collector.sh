#!/usr/bin/env bash
# The benchmarks of a collector's pause.
. "$(dirname "$0")/../tests/lib.sh"
mode=${1:---quick}

"$builddir/bench/rescan" "$mode"
[ -x "$builddir/bench/stop" ] || skip "the benchmark of stopping needs the Boehm collector (libgc-dev)"
"$builddir/bench/stop" "$mode"
