#!/usr/bin/env bash
# Return hooks: registers, and each kind of exception.
# shellcheck source=tests/portable/lib.sh
. "$(dirname "$0")/../portable/lib.sh"
here=$srcdir/tests/windows
need clang

build "$CC" hooks -O2 "$here/hooks.c" "$here/registers.S"
expect '' ./hooks
printf '%s\n' EXPORTS __CxxFrameHandler3 _CxxThrowException __std_terminate >vcruntime.def
"$host-dlltool" -D vcruntime140.dll -d vcruntime.def -l vcruntime.a
for level in -O0 -O2; do
    build clang structured $level -fms-extensions "$here/structured.c"
    expect '' ./structured
    clang --target=x86_64-pc-windows-msvc $level -ffreestanding -fexceptions -fcxx-exceptions \
        -DPCSLOT_DLL -I"$srcdir/include" -c -o microsoft.o "$here/microsoft.cc"
    build "$CC" microsoft microsoft.o vcruntime.a
    expect '' ./microsoft
done
build "$CXX" exceptions -O0 "$srcdir/tests/portable/exceptions.cc"
expect '' ./exceptions
