#!/usr/bin/env bash
# find_package(pcslot CONFIG), in an installation that has been moved from its prefix.
# shellcheck source=package/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'it builds with the flags that a user would, for this machine'
need cmake
unset MAKEFLAGS
mcount=OFF
[ ! -e "$installed/libpcslot-mcount.so" ] || mcount=ON

configure() {
    CC=$CC CXX=$CXX cmake -S "$here/cmake" -B user -DCMAKE_PREFIX_PATH="$installed/cmake" \
        -DMCOUNT=$mcount "$@" >cmake.log 2>&1
}

build_and_run() {
    configure "$@" || fail "$(<cmake.log)"
    cmake --build user
    expect '10 moved returns' user/collector
    expect 'caught: 3 unwound, 3 destroyed' user/exceptions
    [ $mcount = OFF ] || expect ok user/calls
}

! configure -DWANTED=99 || fail "a later version was found"
grep -q 'compatible with requested version' <(tr -s ' \n' ' ' <cmake.log) || fail "$(<cmake.log)"

build_and_run -DWANTED=0.1
readelf -d user/collector | grep -q 'NEEDED.*libpcslot\.so\.0' || fail "the shared library was not used"
need_archive
build_and_run -Dpcslot_USE_STATIC_LIBS=ON
! readelf -d user/collector | grep libpcslot || fail "the static library was not used"
