#!/usr/bin/env bash
# The frames in samples: generated code, transitions, hooks, moves and damaged stacks.
# shellcheck source=sample/common.sh
. "$(dirname "$0")/common.sh"
need_perf_events

build "$CC" frames -O1 "$here/frames.c"
cases ./frames
