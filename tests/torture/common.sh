# shellcheck shell=bash
# Builds and runs the torture program. PCSLOT_TEST_SEED gives it other choices.
# shellcheck source=uftrace/common.sh
. "${BASH_SOURCE[0]%/*}/../uftrace/common.sh"

need "${CXX%% *}"
# shellcheck disable=SC2034 # for the scripts that source this
seed=${PCSLOT_TEST_SEED:-1}

# build_torture OUTPUT FLAG...
build_torture() {
    build "$CXX" "$@" -std=c++17 -O2 "$srcdir"/tests/torture/*.cc "$srcdir/tests/torture/bodies_$arch.S"
}

# survives COMMAND...: uftrace's status does not always tell, so the last line counts too.
survives() {
    local start=$SECONDS
    echo "$*"
    "$@" | tee counts.txt || fail "status $? from: $*"
    [ "$(tail -n 1 counts.txt)" = "no wrong result" ] || fail "it did not finish: $*"
    echo "ok in $((SECONDS - start)) s: $*"
}
