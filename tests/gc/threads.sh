#!/usr/bin/env bash
# Stopping threads, and finding their roots.
. "$(dirname "$0")/scenarios.sh"

build "$CC" threads -O2 "$here/threads.c"
build "$CC" stopping -O2 "$here/stopping.c"
build "$CC" roots -O2 "$here/roots.c"
if [[ ${sanitize[*]} = *thread* ]]; then
    # ThreadSanitizer holds signals back until the thread calls the C library, and has its own fibers.
    each ./threads '.*signal.*'
    each ./stopping '.*signal.*|a_no_stop_region|threads_come_and_go|several_collectors|forks'
    exit
fi
each ./threads ''
each ./stopping ''
each ./roots ''
