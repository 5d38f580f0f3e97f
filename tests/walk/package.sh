#!/usr/bin/env bash
# What `make install` gives: exports, dependencies, pkg-config, and a load that changes nothing.
. "$(dirname "$0")/../lib.sh"
need pkg-config nm readelf
here=$srcdir/tests/walk

cp -a "$builddir/tests/staged" root
PKG_CONFIG_LIBDIR=$(dirname "$(find root -name pcslot.pc)")
export PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR=$work/root
installed=$work/$(dirname "$(find root -name libpcslot.so)")
[ -f "$installed/libpcslot-v8.so" ] || fail "libpcslot-v8.so is not in the library directory"

echo '#include <pcslot.h>' >all.c
declared=$($CC -E -I"$srcdir/include" all.c | tr '\n' ' ' | grep -oP 'visibility\("default"\)\)\)[^;(]*\b\Kpcslot_\w+(?=\()' | sort)
exported=$(nm -D --defined-only "$installed/libpcslot.so" | awk '$2 != "A" { print $3 }' | sort)
diff <(echo "$declared") <(grep -oP '^.*(?=@@PCSLOT_)' <<<"$exported") || fail "exports differ from the headers"
[ "$(wc -l <<<"$declared")" = "$(wc -l <<<"$exported")" ] || fail "unversioned exports: $exported"
if readelf -d "$installed/libpcslot.so" | grep NEEDED | grep -v 'libc\.so\|ld-linux'; then
    fail "the library needs more than the C library"
fi

compile "$CC" host "$here/host.c"
plain=$(./host)
expect "$plain" ./host "$installed/libpcslot.so"
expect "$plain" env LD_PRELOAD="$installed/libpcslot.so" ./host

for header in "$srcdir"/include/pcslot/*.h; do
    echo "#include <pcslot/$(basename "$header")>" >alone.c
    # shellcheck disable=SC2046
    $CC -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only $(pkg-config --cflags pcslot) alone.c
done

# shellcheck disable=SC2046
$CC -D_GNU_SOURCE -I"$srcdir/tests" -o shared "$here/interrupt.c" $(pkg-config --cflags --libs pcslot)
expect 'never waited' env LD_LIBRARY_PATH="$installed" ./shared
[ -f "$installed/libpcslot.a" ] || skip "the static library was not built"
# shellcheck disable=SC2046
$CC -D_GNU_SOURCE -I"$srcdir/tests" -static -Wl,--fatal-warnings -o static "$here/libgcc.c" \
    $(pkg-config --static --cflags --libs pcslot)
expect equal ./static timer bare-plt
