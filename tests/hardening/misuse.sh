#!/usr/bin/env bash
# Every exported function refuses what it cannot use.
# shellcheck source=hardening/common.sh
. "$(dirname "$0")/common.sh"

build "$CC" misuse "$here"/misuse*.c -lpcslot-mcount
timeout 60 ./misuse >log || fail "status $?"
covers_all log
