#!/usr/bin/env bash
# Runs the benchmarks. As a test it runs them briefly, for their checks of results and not for times.
. "$(dirname "$0")/../tests/lib.sh"
mode=${1:---quick}
bench=$builddir/bench

[ -x "$bench/walk" ] || skip "the benchmarks need libunwind (libunwind-dev)"
need uftrace
grep -m1 'model name' /proc/cpuinfo || true

"$bench/walk" "$mode"
uftrace record --no-libcall --no-event "$bench/traced" "$mode"
