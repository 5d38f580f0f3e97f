#!/usr/bin/env bash
# Scans that skip unchanged frames, and lazy fixing.
. "$(dirname "$0")/scenarios.sh"

build "$CXX" watermarks -O2 "$here/watermarks.cc"
each ./watermarks ''
