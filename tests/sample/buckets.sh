#!/usr/bin/env bash
# The bucket profiler, on its own process and on a child.
# shellcheck source=sample/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'it needs perf events, which the emulator lacks'
need_perf_events

build "$CC" buckets -O1 "$here/buckets.c"
cases ./buckets
