#!/usr/bin/env bash
# Stands in for the unit tests when configure did not find what they need.
. "$(dirname "$0")/../lib.sh"
skip "the unit tests need Criterion and libunwind (libcriterion-dev, libunwind-dev)"
