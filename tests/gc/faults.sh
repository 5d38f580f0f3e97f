#!/usr/bin/env bash
# Sampled walks survive anything, and leave other faults to the host.
. "$(dirname "$0")/scenarios.sh"

build "$CC" faults -O2 "$here/faults.c"
each ./faults ''
