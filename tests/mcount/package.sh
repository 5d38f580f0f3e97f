#!/usr/bin/env bash
# The library's exports and dependencies, its pkg-config file, and static links.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount
need pkg-config nm readelf

entries=(mcount __fentry__) profiling=(-pg -mfentry) arguments=writable
[ "$arch" != aarch64 ] || entries=(_mcount) profiling=(-pg) arguments=gone

library=$libdir/libpcslot-mcount.so
declared=$(grep -oP '^PCSLOT_API.*\b\Kpcslot_\w+(?=\()' "$srcdir/include/pcslot/mcount.h")
exported=$(nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }')
diff <(printf '%s\n' "$declared" "${entries[@]}" | sort) \
    <(sed -E 's/^(pcslot_\w+)$/\1 has no version/; s/^(pcslot_\w+)@@PCSLOT_MCOUNT_.*/\1/' <<<"$exported" | sort) ||
    fail "exports differ from the header"
if readelf -d "$library" | grep NEEDED | grep -v 'libc\.so\|ld-linux\|libpcslot\.so'; then
    fail "the library needs more than libpcslot and the C library"
fi
if readelf -n "$library" | grep SHSTK; then
    fail "the library claims to support shadow stacks"
fi

cp -a "$builddir/tests/staged" root
PKG_CONFIG_LIBDIR=$(dirname "$(find root -name pcslot-mcount.pc)")
export PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR=$work/root
installed=$work/$(dirname "$(find root -name libpcslot-mcount.so)")

# shellcheck disable=SC2046
$CC -D_GNU_SOURCE -I"$srcdir/tests" -c "$here/calls.c" $(pkg-config --cflags pcslot-mcount)
$CC -O2 "${profiling[@]}" -c -o profiled.o "$here/traced.c"
$CC -O2 -fpatchable-function-entry=5 -c -o patchable.o "$here/traced.c"
# shellcheck disable=SC2046
compile "$CC" shared calls.o profiled.o $(pkg-config --libs pcslot-mcount)
expect ok env LD_LIBRARY_PATH="$installed" ./shared "$arguments"
[ -f "$installed/libpcslot-mcount.a" ] || skip "the static library was not built"
for traced in profiled.o patchable.o; do
    # shellcheck disable=SC2046
    compile "$CC" static -static -Wl,--fatal-warnings calls.o $traced $(pkg-config --static --libs pcslot-mcount)
    expect ok ./static "$arguments"
    arguments=writable
done
