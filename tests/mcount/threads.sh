#!/usr/bin/env bash
# The programs that suit a sanitizer, built like the library: unloading, and generated code.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount

compile "$CC" plugin.so -O1 -shared -fPIC "$here/plugin.c"
compile "$CC" traced.o -O1 -fpatchable-function-entry=5 -c "$here/traced.c"
build "$CC" unload -O1 "$here/unload.c" traced.o -lpcslot-mcount
expect ok ./unload
build "$CC" generated -O1 "$here/generated.c" -lpcslot-mcount
expect ok ./generated
