#!/usr/bin/env bash
# minivm gives known results under the real uftrace, and fails there with resolution off.
# shellcheck source=examples/minivm_common.sh
. "$(dirname "$0")/minivm_common.sh"
signed=${#protection[@]} tree=$builddir
need_uftrace

# uftrace needs C that does not sign its return addresses. Generated code still signs its own.
if [ "$signed" != 0 ]; then
    tree=$work minivm=$work/examples/minivm/minivm
    mkdir -p examples/minivm/{posix,"$arch"}
    for file in "$srcdir"/examples/minivm/{,posix/,"$arch"/}*.c; do
        compile "$CC" "${file#"$srcdir"/}.o" -c -pg "$file"
    done
    build "$CC" "$minivm" examples/minivm/{,*/}*.o
fi

# uftrace preloads its library ahead of ASan's.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}verify_asan_link_order=0
record=(uftrace record --no-event -d trace)

# On each thread, every call ends under its own name, and the trace has each collection that minivm
# counted.
check_trace() {
    local collections
    collections=$(count collections)
    uftrace replay -d trace --no-pager -f tid | sed -En 's/^ *\[ *([0-9]+)\] \|/\1/p' >calls
    awk -v wanted="$collections" '
        $2 == "collect()" { collections++ }
        /\(\) \{$/        { sub(/\(\)$/, "", $2); open[$1, ++depth[$1]] = $2; unended++; next }
        $2 == "}"         { if (!depth[$1] || open[$1, depth[$1]--] != $4) bad = 1; unended--; next }
        !/\(\);$/         { bad = 1 }
        END               { exit bad || unended || !NR || collections != wanted }' calls ||
        fail "the trace is unbalanced, or lacks some of $collections collections: $(tail calls)"
}

# control PROGRAM OPTION...
control() {
    local program=$1
    shift
    if PCSLOT_RESOLVE=off timeout 120 "${record[@]}" "$minivm" "$@" "$program" >out 2>err; then
        fail "$program $* works under uftrace with resolution off"
    fi
    # The stale address that uftrace puts back is met by a return, or first by the next walk. And a
    # walk that has to jump over uftrace's trampoline cannot tell where registers were saved. On
    # aarch64, recording an exit takes a walk, and so fails sooner.
    grep -Eq '^minivm: (returned into the poisoned|.*_UNKNOWN_(CODE|REGISTER)|cannot leave)' err ||
        fail "the control said: $(<err)"
    echo "ok: $program $* fails with resolution off"
}

chosen=("$programs"/*.mini)
natively 'most programs: too slow' || chosen=("$programs"/{deoptimise,fibers}.mini)
for program in "${chosen[@]}"; do
    # uftrace cannot follow fibers, except with -e, where it hooks nothing.
    if grep -q 'fiber(' "$program"; then
        runs "$program" "${record[@]}" -e "$minivm"
        runs "$program" "${record[@]}" -e "$minivm" --generational --stress
        continue
    fi
    for options in '' --stress '--generational --stress'; do
        # shellcheck disable=SC2086 # several options
        runs "$program" "${record[@]}" "$minivm" --stats $options
        check_trace
    done
    counted 'minor collections' 'frames skipped' 'frames moved'
    control "$program" --stress
done
control "$programs/generations.mini" --generational --stress

bash "$srcdir/examples/minivm/demo.sh" "$tree" >demo || fail "the demo: $(<demo)"
awk '$1 == "square" && $3 == "uftrace" && $4 != $5 { moved = 1 } END { exit !moved }' demo ||
    fail "the demo's table shows no hooked frame that moved: $(<demo)"
