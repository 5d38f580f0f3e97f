# shellcheck shell=bash
# Shared by the test scripts. `make check` runs them in the build directory.
#
#   $srcdir $builddir $libdir    the source tree, the build tree, the libraries just built
#   $CC $CXX                     the configured compilers
#   $work                        an empty scratch directory, which is the current one
set -euo pipefail

srcdir='' builddir='' build_cflags=''
# shellcheck source=/dev/null
. "${PCSLOT_TEST_CONFIG:-./tests/config.sh}"
libdir=$builddir/.libs
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ulimit -c 0

# The sanitizer flags that the library was built with. Programs that link it need them too.
sanitize=()
for flag in $build_cflags; do
    case $flag in -fsanitize=* | -fno-sanitize-recover*) sanitize+=("$flag") ;; esac
done

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# For a user, a missing tool skips the test. In CI it fails.
skip() {
    [ -z "${CI:-}" ] || fail "$* (CI must run every test)"
    echo "SKIP: $*"
    exit 77
}

need() {
    local tool
    for tool; do
        command -v "$tool" >/dev/null || skip "$tool is not installed"
    done
}

# compile COMPILER OUTPUT ARGUMENT...: builds against the headers, without linking the library.
compile() {
    local compiler=$1 output=$2
    shift 2
    # shellcheck disable=SC2086 # a compiler may be a command with options
    $compiler -g -D_GNU_SOURCE -Wall -Wextra -pthread -I"$srcdir/include" -I"$srcdir/tests" \
        "${sanitize[@]}" -o "$output" "$@"
}

# build COMPILER OUTPUT ARGUMENT...: the same, linked with the shared library.
build() {
    compile "$@" -L"$libdir" -Wl,-rpath,"$libdir" -lpcslot
}

# expect OUTPUT COMMAND...: the command succeeds and prints exactly this.
expect() {
    local wanted=$1 got
    shift
    got=$(timeout 60 "$@") || fail "status $? from: $* (it printed: $got)"
    [ "$got" = "$wanted" ] || fail "$* printed '$got', not '$wanted'"
    echo "ok: $*"
}
