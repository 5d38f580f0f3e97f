#!/usr/bin/env bash
# Profilers are started, changed, read and stopped from several threads while they sample.
# shellcheck source=sample/common.sh
. "$(dirname "$0")/common.sh"

build "$CC" races -O1 "$here/races.c"
expect consistent ./races
