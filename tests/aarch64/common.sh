# shellcheck shell=bash
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck disable=SC2034 # for the scripts that source this
here=$srcdir/tests/aarch64

# need_feature NAME: as /proc/cpuinfo has it. The emulator has them all.
need_feature() {
    [ -n "$emulator" ] || grep -qw "$1" /proc/cpuinfo || skip "this processor lacks $1"
}
