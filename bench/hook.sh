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
"${record[@]}" -t 1s "$bench/hook_traced" "$mode" >figures
read -r filtered calls <figures
"${record[@]}" "$bench/hook_traced" "$mode" >figures
read -r recorded calls <figures
[ "$(recorded_calls)" = "$calls" ] || fail "uftrace recorded $(recorded_calls) of $calls calls"

CALLTRACE_OUTPUT=/dev/fd/3 bash "$srcdir/examples/calltrace/calltrace.sh" "$builddir" \
    "$bench/hook_traced" "$mode" 3>&1 >figures | grep -c '"name":"fib' >written
read -r calltrace calls <figures
[ "$(<written)" = "$calls" ] || fail "calltrace wrote $(<written) of $calls calls"

xray=0
if compile clang xray -O2 -fxray-instrument -fxray-instruction-threshold=100000 -fxray-ignore-loops \
    "$srcdir/bench/hook_xray.c" "$srcdir/bench/bench.c" 2>xray.log; then
    xray=$(./xray "$mode")
else
    echo "XRay is left out: it needs clang and its run-time library (libclang-rt-dev)"
fi

"$bench/hook" "$filtered" "$recorded" "$calltrace" "$xray" "$mode"
