#!/usr/bin/env bash
# With libpcslot-v8.so, each node in $PCSLOT_TEST_NODES prints under uftrace what it prints alone.
# shellcheck source=uftrace/common.sh
. "${0%/*}/common.sh"

read -ra nodes <<<"${PCSLOT_TEST_NODES:-}"
[ ${#nodes[@]} -gt 0 ] || skip "PCSLOT_TEST_NODES names no node"
need "${nodes[@]}"
v8=$libdir/libpcslot-v8.so
traced_function='Builtin_JsonStringify'
options=(--force --no-libcall -P '^v8::internal::(Runtime_|Builtin_)@libnode.so')
crash='Check failed|Fatal error|signal'

for node in "${nodes[@]}"; do
    for where in main workers; do
        command=("$node" --expose-gc --stress-compaction "$here/node.js" "$where")
        wanted=$("${command[@]}")
        LD_PRELOAD=$v8 prints "$wanted" "${options[@]}" "${command[@]}"
        breaks "$crash" "${options[@]}" "${command[@]}"
        LD_PRELOAD=$v8 PCSLOT_RESOLVE=off breaks "$crash" "${options[@]}" "${command[@]}"
    done
done
