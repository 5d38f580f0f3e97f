#!/usr/bin/env bash
# The C in the manual compiles, and its links lead somewhere.
. "$(dirname "$0")/lib.sh"

for page in "$srcdir"/README.md "$srcdir"/docs/*.md; do
    awk -v name="$(basename "$page" .md)" '
        /^```$/ { file = "" } file { print > file } /^```c$/ { file = name "-" NR ".c" }' "$page"
    for target in $(grep -oP '\]\(\K(?!https?:)[^)#]+' "$page" || true); do
        [ -e "$(dirname "$page")/$target" ] || fail "$page links to $target, which is not there"
    done
done
for example in *.c; do
    $CC -fsyntax-only -Wall -Werror -I"$srcdir/include" "$example" || fail "$example does not compile"
done
