#!/usr/bin/env bash
# Libraries are found and forgotten with no call from the host, with _dl_find_object or without.
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/package

plugin=(-O2 -shared -fPIC '-Wl,--build-id' "$here/plugin.c")
compile "$CC" a.so -DFRAME=256 "${plugin[@]}"
compile "$CC" b.so -DFRAME=512 "${plugin[@]}"
compile "$CC" c.so -DFRAME=768 "${plugin[@]}" -Wl,--build-id=none
compile "$CC" placed.so "${plugin[@]}" -Wl,-Ttext-segment=0x30000000
build "$CC" loader -O2 "$here/loader.c" -ldl
expect right ./loader ./a.so ./b.so ./c.so ./placed.so
expect right ./loader ./placed.so ./a.so ./b.so ./c.so

# The kernel leaves the gaps between a program's segments free, and the loader's too.
compile "$CC" between.so "${plugin[@]}" -Wl,-Ttext-segment=0x500000
build "$CC" gaps -O2 -no-pie -Wl,-z,separate-code,-z,max-page-size=0x200000 "$here/loader.c" -ldl
expect right ./gaps ./a.so ./b.so ./c.so ./between.so
