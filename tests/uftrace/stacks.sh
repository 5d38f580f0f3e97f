#!/usr/bin/env bash
# Code moves on stacks of every shape, with the shared and the static library.
# shellcheck source=uftrace/common.sh
. "${0%/*}/common.sh"

traced_function=descend
build "$CC" pg -O2 -pg "$here/moves.c"
for scenario in nested tail library one-copy jump fork threads parked above below; do
    hooked ./pg $scenario
done
for scenario in threads parked above below; do
    hooked --no-libcall ./pg $scenario
done
hooked ./pg deep # deeper than uftrace's array
hooked --max-stack 4000 -D 4000 ./pg deep

# uftrace's own trace goes wrong here, but our answers must not.
[ "$(record --no-libcall ./pg unseen-jump)" = "dead entry ignored" ] || fail "unseen-jump"
PCSLOT_RESOLVE=off breaks failed: --no-libcall ./pg unseen-jump

[ -f "$libdir/libpcslot.a" ] || skip "the static library was not built"
compile "$CC" static -O2 -pg "$here/moves.c" "$libdir/libpcslot.a"
for scenario in nested library jump threads; do
    hooked ./static $scenario
done
hooked --no-libcall ./static parked
hooked -P . ./static nested # uftrace patches the library's own functions too
