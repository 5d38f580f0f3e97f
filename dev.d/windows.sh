# shellcheck shell=bash
# shellcheck disable=SC2154 # root, cache and the package lists are dev's
# The Windows lane: a cross build with mingw-w64, tested under Wine.

# Builds in build/windows, and stays there. To run a program by hand, read `environment` first.
windows_build() {
    # Without the preloader, Wine fails to start whenever its heap happens to cover 0x7ffe0000.
    install "${build_packages[@]}" gcc-mingw-w64-x86-64-posix g++-mingw-w64-x86-64-posix clang \
        wine wine64 wine64-preloader
    mkdir -p "$root/build/windows" "$cache"
    # The overrides keep Wine from offering to install .NET and a browser, and from adding menus.
    printf 'export %s=%q\n' >"$root/build/windows/environment" \
        WINEPREFIX "$cache/wine" \
        WINEDEBUG '-all,err+all' \
        WINEDLLOVERRIDES 'mscoree,mshtml,winemenubuilder.exe,winedbg.exe=' \
        WINEPATH "Z:$root/build/windows/.libs"
    # shellcheck source=/dev/null
    . "$root/build/windows/environment"
    start_wine &
    build windows --host=x86_64-w64-mingw32
    wait $!
}

# Makes the prefix if there is none. The server stays for two minutes after the last program, so that
# each test need not start one.
start_wine() {
    mkdir -p "$WINEPREFIX"
    wineserver -p120 >/dev/null 2>&1 || true # one may be running
    quietly "$root/build/windows/wine.log" wine cmd /c exit </dev/null
}

lane_windows() {
    windows_build
    # shellcheck disable=SC2016 # make expands it
    run_tests TESTS='$(WINDOWS_TESTS)' check_PROGRAMS= check_LTLIBRARIES= check_DATA=
}
