#!/usr/bin/env bash
# The program cannot tell that a callback ran: registers, results and floating-point state.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/hook
need gcc clang

compile "$CC" registers -O2 "$here/registers.c" "$here/registers.S" "$libdir/libpcslot.a"
expect ok ./registers
for compiler in 'gcc -O0' 'gcc -O2' 'clang -O2'; do
    compile "$compiler" results "$here/results.c" "$libdir/libpcslot.a" -lm
    expect ok ./results
done
