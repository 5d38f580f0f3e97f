#!/usr/bin/env bash
# The benchmarks of walks: walk.sh [--full [ROW...]]
. "$(dirname "$0")/../tests/lib.sh"
mode=${1:---quick}
bench=$builddir/bench
rows=("${@:2}")
[ $# -gt 1 ] || rows=(same random iterator hooked uftrace dlopen deep sites threads others cold
    relocate python memory)

[ -x "$bench/walk" ] || skip "the benchmarks need libunwind (libunwind-dev)"

for row in "${rows[@]}"; do
    case $row in
    uftrace)
        need uftrace
        uftrace record --no-libcall --no-event -t 1s -F follow_traced "$bench/walk" uftrace "$mode"
        ;;
    relocate)
        "$bench/relocate" "$mode"
        ;;
    python)
        need python3
        python=$(python3 -c 'import sys; print(sys.executable)') # not a wrapper script
        seconds=1.5
        [ "$mode" = --full ] || seconds=0.1
        LD_PRELOAD=$bench/walks/.libs/preload.so "$python" "$srcdir/bench/walks/workload.py" $seconds
        ;;
    *)
        "$bench/walk" "$row" "$mode"
        ;;
    esac
done
