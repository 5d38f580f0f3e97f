#!/usr/bin/env bash
# The bucket profiler, on its own process and on a child.
# shellcheck source=sample/common.sh
. "$(dirname "$0")/common.sh"
need_perf_events

build "$CC" buckets -O1 "$here/buckets.c"
cases ./buckets
