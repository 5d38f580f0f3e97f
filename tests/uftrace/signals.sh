#!/usr/bin/env bash
# Walks from signal handlers under uftrace: the first one, and thousands from a timer.
# shellcheck source=uftrace/common.sh
. "${0%/*}/common.sh"

traced_function=interrupt
build "$CC" first -O2 -pg -Wl,-z,now "$here/first_walk.c"
hooked --no-libcall ./first first

# -t keeps the millions of short calls out of the trace.
traced_function=main
build "$CC" pg -O2 -pg "$here/timer.c"
before_frame=(-mfentry)
[ "$arch" = x86_64 ] || before_frame=()
build "$CC" fentry -O2 -pg "${before_frame[@]}" "$here/timer.c"
build "$CC" plain -O2 "$here/timer.c"
build "$CC" instrumented -O2 -finstrument-functions "$here/timer.c"
hooked -t 100ms ./pg timer
hooked -t 100ms --no-libcall ./fentry timer
hooked -t 100ms -P '^(main|descend)$' ./plain timer
prints unhooked -t 100ms ./instrumented timer
PCSLOT_RESOLVE=off breaks failed: -t 100ms ./instrumented timer
