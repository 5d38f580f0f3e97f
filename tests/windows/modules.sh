#!/usr/bin/env bash
# DLLs, and each way of linking the library.
# shellcheck source=tests/portable/lib.sh
. "$(dirname "$0")/../portable/lib.sh"
here=$srcdir/tests/windows

# The same place and no time stamp, so that only their contents tell them apart.
same=(-shared "-Wl,--image-base=0x71000000,--disable-dynamicbase,--no-insert-timestamp")
compile "$CC" small.o -c -O1 -DFRAME=40 "$here/plugin.c"
compile "$CC" large.o -c -O1 -DFRAME=120 "$here/plugin.c"
for size in small large; do
    compile "$CC" $size.dll "${same[@]}" $size.o
    compile "$CC" $size-signed.dll "${same[@]}" -Wl,--build-id $size.o
done
compile "$CC" tracer.dll -shared -DFRAME=40 -DTRACER "$here/plugin.c"
compile "$CC" copy.o -c -DFRAME=40 -DCOPY "$here/plugin.c"
build_static "$CC" static-copy.dll -shared -Wl,--gc-sections copy.o
build "$CC" shared-copy.dll -shared copy.o

build "$CC" shared -O2 -DPCSLOT_DLL "$here/modules.c"
expect '' ./shared
build_static "$CC" static -O2 -Wl,--gc-sections "$here/modules.c"
expect '' ./static
compile "$CC" late -O2 "$here/late.c"
expect '' ./late static-copy.dll

# The loader gives each thread a copy of only what lies between these two.
for image in "$libdir"/libpcslot-[0-9].dll static.exe; do
    "$host-nm" -n "$image" | awk '$3 == "_tls_start" { inside = 1 } $3 == "_tls_end" { inside = 0 }
        $3 == "pcs_this_thread" { found = inside } END { exit !found }' ||
        fail "$image has thread-local variables outside its template"
done

exports=$("$host-objdump" -p "$libdir"/libpcslot-[0-9].dll | sed -n 's/^\t\[ *[0-9]*\] \([a-z_0-9]*\)$/\1/p')
diff <(sed -n 's/^PCS_FUNCTION(\(.*\))$/pcslot_\1/p' "$srcdir/lib/api.def" | sort) <(sort <<<"$exports") ||
    fail "the DLL does not export exactly the public functions"
