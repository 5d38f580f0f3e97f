#!/usr/bin/env bash
# The benchmarks of walks.
. "$(dirname "$0")/../tests/lib.sh"
mode=${1:---quick}
bench=$builddir/bench

[ -x "$bench/walk" ] || skip "the benchmarks need libunwind (libunwind-dev)"
need uftrace

"$bench/walk" "$mode"
uftrace record --no-libcall --no-event "$bench/traced" "$mode"
