#!/usr/bin/env bash
# pkg-config's flags are all that a program needs: shared, and fully static with C++ exceptions.
# shellcheck source=package/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'it builds with the flags that a user would, for this machine'

pkg-config --validate pcslot
grep -qF "PACKAGE_VERSION \"$(pkg-config --modversion pcslot)\"" "$builddir/config.h" || fail "the version"

# both OPTION...: builds and runs the two programs.
both() {
    $CC -O2 -pthread -o collector "$here/collector.c" "$@"
    expect '10 moved returns' ./collector
    $CXX -O2 -o exceptions "$here/exceptions.cc" "$@"
    expect 'caught: 3 unwound, 3 destroyed' ./exceptions
}

read -ra flags < <(pkg-config --cflags --libs pcslot)
both "${flags[@]}" -Wl,-rpath,"$installed"
readelf -d exceptions | grep -q 'NEEDED.*libpcslot\.so\.0' || fail "the shared library was not used"

need_archive
read -ra flags < <(pkg-config --static --cflags --libs pcslot)
for kind in -static -static-pie; do
    both $kind -fPIE -Wl,--fatal-warnings "${flags[@]}"
    readelf -lW exceptions >segments
    ! grep INTERP segments || fail "$kind gave a program that needs a loader"
    grep -Eq 'GNU_STACK.* RW +0x' segments || fail "$kind gave an executable stack"
done
