# shellcheck shell=bash
# shellcheck disable=SC2154,SC2164 # the variables and `set -e` are dev's
# The package lane: what a stranger does with the tarball, or with a clone of the last commit.

# main_job PREFIX [PKG-CONFIG-OPTION]: builds a collector against an installation, and runs it alone
# and under uftrace.
main_job() {
    local flags
    read -ra flags < <(PKG_CONFIG_LIBDIR=$1/lib/pkgconfig pkg-config "${@:2}" --cflags --libs pcslot)
    gcc -O2 -pthread -o plain tests/package/collector.c "${flags[@]}" -Wl,-rpath,"$1/lib"
    gcc -O2 -pthread -pg -o traced tests/package/collector.c "${flags[@]}" -Wl,-rpath,"$1/lib"
    [ "$(./plain)" = '10 moved returns' ] || die "the collector failed against $1"
    [ "$(uftrace record --no-pager ./traced)" = '10 moved returns' ] || die "it failed under uftrace"
    uftrace report --no-pager | grep -Eq ' 10 +recurse$' || die "uftrace did not trace the collector"
}

# Every program on PATH but those that building must not need.
bare_path() {
    local directory directories
    mkdir "$1"
    IFS=: read -ra directories <<<"$PATH"
    for directory in "${directories[@]}"; do
        [[ $directory == *ccache* ]] || cp -sn "$directory"/* "$1" 2>/dev/null || true
    done
    (cd "$1" && rm -f uftrace* node* npm python* perl* clang* cmake git auto* aclocal* libtool* m4 \
        ./*pkg-config pkgconf ./*++*)
}

from_tarball() {
    cd "$outside"
    tar -xf "$tarball"
    bare_path bin
    # Criterion and the other optional packages are here, so their headers are made unusable.
    local header
    for header in criterion/criterion.h libunwind.h elfutils/libdwfl.h libtcc.h gc/gc.h gperftools/profiler.h; do
        mkdir -p "absent/$(dirname "$header")"
        echo '#error not installed' >"absent/$header"
    done
    cd libpcslot-*/
    (
        export PATH=$outside/bin CPATH=$outside/absent
        quietly configure.log ./configure --prefix="$outside/from-tarball" --disable-static
        grep -Eq '^  Criterion.* no$' configure.log || die "configure does not say that Criterion is missing"
        quietly make.log make install-strip
    )
    main_job "$outside/from-tarball"
    echo "package: installed from the tarball, with nothing optional"
}

from_clone() {
    git clone -q "file://$root" "$outside/clone"
    cd "$outside/clone"
    quietly "$outside/autoreconf.log" autoreconf -i
    quietly configure.log ./configure --prefix="$outside/from-clone" --disable-shared
    quietly make.log make install
    main_job "$outside/from-clone" --static
    echo "package: installed from a clone, statically"
}

# `./dev check` has run the other tests, and the tarball is seen to hold all their files.
distcheck() {
    cd "$root/build/dist"
    # shellcheck disable=SC2016 # make expands it
    quietly distcheck.log make distcheck TESTS='$(package_tests)' check_PROGRAMS= check_LTLIBRARIES=
    echo "package: make distcheck passed"
}

# refuses PATTERN ARGUMENT...: configure stops, with a message that matches.
refuses() {
    ! "$root/configure" "${@:2}" >out 2>&1 || die "configure accepted ${*:2}"
    grep -q "error: .*$1" out || die "configure ${*:2} said: $(tail -n 5 out)"
}

messages() {
    mkdir "$outside/messages"
    cd "$outside/messages"
    refuses 'the processor riscv64' --host=riscv64-linux-gnu
    refuses 'the system freebsd' --host=x86_64-freebsd
    refuses 'the system linux-gnux32' --host=x86_64-linux-gnux32
    refuses '64-bit aarch64 code' --host=aarch64-linux-gnu CC=gcc

    # Unpacked and not installed, as it would displace the other one.
    local version
    version=$(clang -dumpversion | cut -d. -f1)
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "libunwind-$version"{,-dev} ||
        { leave_out "LLVM's libunwind could not be downloaded" && return; }
    find . -name '*.deb' -exec dpkg-deb -x {} llvm \;
    quietly out "$root/configure" PKG_CONFIG=false CPPFLAGS="-I$PWD/llvm/usr/include/libunwind" \
        LDFLAGS="-L$PWD/llvm/usr/lib/llvm-$version/lib"
    grep -q "WARNING: the libunwind here is LLVM's" out || die "configure does not name LLVM's libunwind"
    grep -q "^  libunwind.* no (LLVM's" out || die "the summary does not name LLVM's libunwind"
    ! grep -E '^[A-Z_]*LIBS =.*-lunwind' Makefile || die "LLVM's libunwind would be linked"
    echo "package: configure names what it cannot use"
}

installations() {
    (from_tarball)
    (from_clone)
}

in_place() {
    (messages)
    (distcheck)
}

lane_package() {
    install "${build_packages[@]}" "${test_packages[@]}" git
    outside=$(mktemp -d)
    trap 'rm -rf "$outside"' EXIT
    configure dist
    rm -f libpcslot-*.tar.gz
    quietly dist.log make dist
    tarball=$outside/release.tar.gz
    cp libpcslot-*.tar.gz "$tarball"
    local missing
    missing=$(comm -23 <(git -C "$root" ls-files | grep -Ev '^\.(ci/|git)' | sort) \
        <(tar -tf "$tarball" | cut -d/ -f2- | sort))
    [ -z "$missing" ] || die "the tarball lacks: $missing"
    side_by_side installations in_place
}
