#!/usr/bin/env bash
# Each kind of entry, from each compiler: callbacks, walks, exceptions and registers.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount
need gcc clang

compile "$CC" calls.o -O1 -c "$here/calls.c"
compile "$CC" single_step.o -O1 -c "$here/single_step.c"
compile "$CXX" exceptions.o -O1 -c "$here/exceptions.cc"

for compiler in gcc clang; do
    for kind in -pg '-pg -mfentry' -fpatchable-function-entry=5; do
        echo "$compiler $kind"
        arguments=writable
        [ "$compiler $kind" != 'clang -pg' ] || arguments=read-only
        for options in -O0 '-O2 -fcf-protection'; do
            compile "$compiler $kind $options" traced.o -c "$here/traced.c"
            build "$CC" calls calls.o traced.o -lpcslot-mcount
            expect ok ./calls $arguments
        done
        build "$CC" single_step single_step.o traced.o -lpcslot-mcount
        expect ok ./single_step
        build "$CXX" exceptions exceptions.o traced.o -lpcslot-mcount
        expect ok ./exceptions
    done
done

build "$CC" registers "$here/registers.c" "$here/registers.S" -lpcslot-mcount
expect ok ./registers
build "$CC" memory "$here/memory.c" traced.o -lpcslot-mcount
expect ok ./memory
