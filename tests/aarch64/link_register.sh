#!/usr/bin/env bash
# Reading, rewriting and hooking at every instruction of leaves, prologues and epilogues.
# shellcheck source=aarch64/common.sh
. "$(dirname "$0")/common.sh"
need_feature paca

compile "$CC" main.o -O2 -c "$here/link_register.c"
compilers=('gcc -O0' 'gcc -O2' 'gcc -O2 -fomit-frame-pointer')
! clang_is_exact || compilers+=('clang -O2')
for compiler in "${compilers[@]}"; do
    for signing in none pac-ret+leaf pac-ret+leaf+b-key; do
        build "$compiler" program main.o -mbranch-protection=$signing "$here/subjects.c"
        expect 'signed in the register' ./program
    done
done
[ -z "$emulator" ] || QEMU_CPU=cortex-a57 expect 'never signed' ./program

# These return and authenticate in one instruction.
for signing in pac-ret+leaf pac-ret+b-key; do
    build 'gcc -O2' program main.o -march=armv8.3-a -mbranch-protection=$signing "$here/subjects.c"
    expect 'signed in the register' ./program
done
