#!/usr/bin/env bash
# The benchmarks of the stack sampler.
. "$(dirname "$0")/../tests/lib.sh"
bench=$builddir/bench

[ -x "$bench/sample" ] || skip "the benchmark needs gperftools (libgoogle-perftools-dev)"

# It gets no more than the kernel's tick rate, which is what the benchmark asks of our sampler.
CPUPROFILE_FREQUENCY=1000 "$bench/sample" "${1:---quick}" 2> >(grep -v '^PROFILE: ' >&2)
