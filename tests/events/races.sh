#!/usr/bin/env bash
# Sessions, sinks, runtimes and code change on several threads at once.
# shellcheck source=events/common.sh
. "$(dirname "$0")/common.sh"

build "$CC" races -O1 "$here/races.c"
expect consistent ./races
