#!/usr/bin/env bash
# Resolvers and code objects change while other threads walk.
. "$(dirname "$0")/../lib.sh"

build "$CC" races -O1 "$srcdir/tests/walk/races.c"
expect consistent ./races
