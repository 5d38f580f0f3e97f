#!/usr/bin/env bash
# The benchmarks of hooks. uftrace and calltrace trace the same executable. Neither's figure has the
# conversion to JSON, which both leave until the program has ended.
. "$(dirname "$0")/../tests/lib.sh"
mode=${1:---quick}
bench=$builddir/bench
need uftrace

# recorded_calls: how often uftrace's last trace has the function.
recorded_calls() {
    uftrace report --no-pager -f call 2>/dev/null | awk '$2 ~ /^fib/ { n += $1 } END { print n + 0 }'
}

record=(uftrace record --no-libcall --no-event)

# record_both KIND UFTRACE-OPTION...: each tracer records every call of one executable.
record_both() {
    local kind=$1 program=("$bench/hook_$1" recorded "$mode") time calls
    shift
    "${record[@]}" "$@" "${program[@]}" >result
    read -r time calls <result
    [ "$(recorded_calls)" = "$calls" ] || fail "uftrace recorded $(recorded_calls) of $calls calls"
    echo "uftrace-$kind $time"

    CALLTRACE_OUTPUT=/dev/fd/3 bash "$srcdir/examples/calltrace/calltrace.sh" "$builddir" \
        "${program[@]}" 3>&1 >result | grep -c '"name":"fib' >written
    read -r time calls <result
    [ "$(<written)" = "$calls" ] || fail "calltrace wrote $(<written) of $calls calls"
    echo "calltrace-$kind $time"
}

compile clang xray -O2 -fxray-instrument -fxray-instruction-threshold=100000 -fxray-ignore-loops \
    "$srcdir/bench/hook_xray.c" "$srcdir/bench/bench.c" 2>xray.log ||
    echo "XRay is left out: it needs clang and its run-time library (libclang-rt-dev)"

rounds=1
[ "$mode" = --quick ] || rounds=5
for ((round = 0; round < rounds; round++)); do
    "${record[@]}" -t 1s "$bench/hook_pg" "$mode" | sed 's/^/filtered /'
    "$bench/hook" measure "$mode"
    [ ! -x xray ] || ./xray "$mode"
    record_both pg
    record_both patchable -P '^fib'
done >figures
"$bench/hook" report "$mode" <figures
