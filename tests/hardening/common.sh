# shellcheck shell=bash
# Shared by the hardening tests.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck disable=SC2034 # for the tests
here=$srcdir/tests/hardening

need_static_libraries() {
    [ -f "$libdir/libpcslot.a" ] || skip "the static libraries were not built"
}

# need_glibc WHY
need_glibc() {
    echo '#include <gnu/libc-version.h>' >glibc.c
    compile "$CC" glibc.i -E glibc.c 2>/dev/null || skip "$1"
}

# covers_all LOG: each exported function is named on a line of LOG that starts with "covers".
covers_all() {
    {
        sed -n 's/^PCS_FUNCTION(\([a-z0-9_]*\).*/pcslot_\1/p' "$srcdir/lib/api.def"
        grep -o 'pcslot_mcount_[a-z0-9_]*(' "$srcdir/include/pcslot/mcount.h" | tr -d '('
    } | sort -u >exported
    grep -qx pcslot_resolve exported || fail "cannot read lib/api.def"
    local missing
    missing=$(grep '^covers ' "$1" | grep -o 'pcslot_[a-z0-9_]*' | sort -u | comm -13 - exported | xargs)
    [ -z "$missing" ] || fail "no case in tests/hardening for: $missing"
    echo "ok: all $(wc -l <exported) functions"
}
