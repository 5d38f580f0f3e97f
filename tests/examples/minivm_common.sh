# shellcheck shell=bash
# Shared by the tests of minivm. Each program's first line says what it prints.
# shellcheck source=portable/lib.sh
. "$(dirname "$0")/../portable/lib.sh"

# built PATH: a way to run a program that make has built.
built() {
    local program=$builddir/$1${windows:+.exe}
    # With a DLL, the program is in .libs, and what has its name is libtool's wrapper.
    local real=${program%/*}/.libs/${program##*/}
    [ -z "$windows" ] || [ ! -f "$real" ] || program=$real
    runnable "$program"
}

# shellcheck disable=SC2034 # for the scripts that source this
minivm=$(built examples/minivm/minivm) programs=$srcdir/tests/examples/minivm
unset PCSLOT_RESOLVE

# attempt COMMAND...: gives its status, and leaves what it printed in `out` and `err`.
attempt() {
    local status=0
    timeout 120 "$@" >out 2>err || status=$?
    [ -z "$windows" ] || sed -i 's/\r$//' err
    return $status
}

# runs PROGRAM COMMAND...: the command, given the program, prints its result. It leaves `err`.
runs() {
    local program=$1
    shift
    attempt "$@" "$program" || fail "status $? from $* $program: $(<err)"
    [ "$(<out)" = "$(sed -n '1s/^# prints: //p' "$program" | tr ' ' '\n')" ] ||
        fail "$* $program printed: $(<out)"
    echo "ok: $* $program"
}

# count NAME: one of the statistics in `err`.
count() {
    sed 's/, /\n/g' err | sed -n "s/^$1 \([0-9]*\)\$/\1/p"
}

# counted NAME...: none of them is zero.
counted() {
    local name
    for name; do
        [ "$(count "$name")" -gt 0 ] || fail "no $name: $(<err)"
    done
}
