# shellcheck shell=bash
# Shared by the tests of minivm. Each program's first line says what it prints.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"

# shellcheck disable=SC2034 # for the scripts that source this
minivm=$builddir/examples/minivm/minivm programs=$srcdir/tests/examples/minivm
unset PCSLOT_RESOLVE

# runs PROGRAM COMMAND...: the command, given the program, prints its result. It leaves `err`.
runs() {
    local program=$1 got
    shift
    got=$(timeout 120 "$@" "$program" 2>err) || fail "status $? from $* $program: $(<err)"
    [ "$got" = "$(sed -n '1s/^# prints: //p' "$program" | tr ' ' '\n')" ] ||
        fail "$* $program printed: $got"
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
