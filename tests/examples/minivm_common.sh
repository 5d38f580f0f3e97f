# shellcheck shell=bash
# Shared by the tests of minivm. Each program's first line says what it prints.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"

# shellcheck disable=SC2034 # for the scripts that source this
minivm=$builddir/examples/minivm/minivm programs=$srcdir/tests/examples/minivm
unset PCSLOT_RESOLVE

if [[ $host = *mingw* ]]; then
    need "${WINE:=wine}"
    # With a DLL, the program is in .libs, and what has its name is libtool's wrapper.
    [ ! -f "${minivm%/*}/.libs/minivm.exe" ] || minivm=${minivm%/*}/.libs/minivm
    printf '#!/bin/sh\nexec "%s" "%s.exe" "$@"\n' "$WINE" "$minivm" >minivm
    chmod +x minivm
    minivm=$work/minivm
    export WINEPATH=$libdir WINEDEBUG=-all
else
    minivm=$(runnable "$minivm")
fi

# attempt COMMAND...: gives its status, and leaves what it printed in `out` and `err`.
attempt() {
    local status=0
    timeout 120 "$@" >out 2>err || status=$?
    [[ $host != *mingw* ]] || sed -i 's/\r$//' out err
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
