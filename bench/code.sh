#!/usr/bin/env bash
# The benchmarks of the registry of code objects, and of code events.
. "$(dirname "$0")/../tests/lib.sh"

unset PCSLOT_EVENTS
"$builddir/bench/code" "${1:---quick}"
