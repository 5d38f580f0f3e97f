#!/usr/bin/env bash
# The stack sampler: its controls, its counts, and what a sample holds.
# shellcheck source=sample/common.sh
. "$(dirname "$0")/common.sh"
need_perf_events

build "$CC" sampler -O1 "$here/sampler.c"
cases ./sampler 'contents|rates|without_perf_events|(chosen|all)_threads|limits|callback|several_at_once|forked'
