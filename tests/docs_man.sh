#!/usr/bin/env bash
# Every exported function has an installed page in section 3, which describes it, states its safety
# and gives its real prototype. man reads all pages without a warning.
. "$(dirname "$0")/lib.sh"
need man lexgrog nm

pages=$(find "$builddir/tests/staged" -type d -name man3)
[ -d "$pages" ] || fail "no pages are installed in section 3"

# section PAGE HEADING
section() {
    awk -v heading=".SH $2" '/^\.SH / { inside = $0 == heading; next } inside' "$1"
}

nm -D --defined-only "$libdir"/libpcslot.so "$libdir"/libpcslot-mcount.so |
    awk '$2 ~ /^[TWi]$/ { sub(/@.*/, "", $3); print $3 }' >functions
for name in pcslot_resolve pcslot_mcount_attach; do
    grep -qx $name functions || fail "nm does not list $name"
done

lexgrog "$pages"/*.3 >names || fail "a NAME section cannot be read: $(grep 'parse failed' names)"
while read -r name; do
    page=$pages/$name.3
    [ -f "$page" ] || fail "$name has no page: declare it in a public header, under a comment"
    grep -qF "$page: \"$name - " names || fail "the page of $name does not name it"
    [ -n "$(section "$page" DESCRIPTION)" ] || fail "the comment on $name does not say what it does"
    [[ $(section "$page" SAFETY) =~ \.B\ (Signal|Thread)\\-safe ]] ||
        fail "the comment on $name does not end in its safety class, Signal-safe or Thread-safe"
done <functions

sed -n 's/\\-/-/g; s/^\.BR \(pcslot[^ ]*\) (3).*/\1/p' "$pages"/*.3 | sort -u >references
while read -r name; do
    [ -f "$pages/$name.3" ] || fail "a page refers to $name(3), which is not there"
done <references

# A prototype that differs from the header's does not compile.
{
    printf '#include <%s>\n' pcslot.h pcslot/mcount.h
    for page in "$pages"/pcslot_*.3; do
        section "$page" SYNOPSIS | sed -n '/^\.EX/,/^\.EE/{/^\./!p}'
    done
} >prototypes.c
while read -r name; do
    [[ $name != pcslot_* ]] || grep -q "\b$name(" prototypes.c || fail "$name has no synopsis"
done <functions
$CC -std=c11 -fsyntax-only -Werror -I"$srcdir/include" prototypes.c || fail "a synopsis is wrong"

cat "$pages"/*.3 >all.3
MANWIDTH=80 LC_ALL=C.UTF-8 man --warnings=w -l all.3 >text 2>warnings
[ ! -s warnings ] || fail "man warns: $(head warnings)"
[ "$(grep -c '^NAME$' text)" = "$(find "$pages" -name '*.3' | wc -l)" ] || fail "man left out pages"
echo "ok: $(wc -l <functions) functions"
