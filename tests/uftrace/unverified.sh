#!/usr/bin/env bash
# Under a libmcount whose layout cannot be verified, walks fail and nothing is written.
# shellcheck source=uftrace/common.sh
. "${0%/*}/common.sh"

need python3
traced_function=be_refused
build "$CC" pg -O2 -pg "$here/moves.c"
mkdir spoilt
build_preloaded

# check UFTRACE-OPTION...
check() {
    local real how
    real=$(record --force "$@" ./preloaded | tr : '\n' | grep libmcount)
    [ -z "$emulator" ] || real=$(find "$QEMU_LD_PREFIX" -name "${real##*/}")
    [ -f "$real" ] || skip "uftrace leaves it to the loader to find $real"
    python3 "$here/spoil.py" nothing "$real" "spoilt/${real##*/}"
    breaks 'failed: pcslot_relocate.* PCSLOT_OK' --libmcount-path "$work/spoilt" "$@" ./pg refused
    for how in entry-size snapshot export; do
        python3 "$here/spoil.py" $how "$real" "spoilt/${real##*/}"
        prints unhooked --libmcount-path "$work/spoilt" "$@" ./pg refused
    done
}

check
check --no-libcall
check --libmcount-single
