#!/usr/bin/env bash
# Loading the installed library changes nothing in the host.
# shellcheck source=package/common.sh
. "$(dirname "$0")/../package/common.sh"
here=$srcdir/tests/walk

compile "$CC" host "$here/host.c"
plain=$(timeout 60 ./host) # like `expect`: timeout resets signals that the caller ignores
expect "$plain" ./host "$installed/libpcslot.so"
expect "$plain" env LD_PRELOAD="$installed/libpcslot.so" ./host
