#!/usr/bin/env bash
# minivm gives known results: alone, collecting at every chance, and under uftrace. Each program's
# first line says what it prints.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"

minivm=$builddir/examples/minivm/minivm
programs=$srcdir/tests/examples/minivm
unset PCSLOT_RESOLVE

result_of() {
    sed -n '1s/^# prints: //p' "$1" | tr ' ' '\n'
}

# stats LINE ARGUMENT...
stats() {
    local wanted=$1
    shift
    "$minivm" --stats "$@" >/dev/null 2>err || fail "$*: $(<err)"
    [ "$(<err)" = "$wanted" ] || fail "$*: '$(<err)', not '$wanted'"
}

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
    local wanted=$1 message=$2 status=0
    shift 2
    timeout 120 "$minivm" "$@" >/dev/null 2>err || status=$?
    [ "$status: $(<err)" = "$wanted: $message" ] ||
        fail "got '$status: $(<err)', not '$wanted: $message'"
    echo "ok: $message"
}

# rejects SOURCE MESSAGE: the source may have backslash escapes.
rejects() {
    printf '%b' "$1" >bad.mini
    refuses 1 "bad.mini:$2" bad.mini
}

for program in "$programs"/*.mini; do
    expect "$(result_of "$program")" "$minivm" "$program"
    expect "$(result_of "$program")" "$minivm" --stress "$program"
done
[ ! -e gmon.out ] || fail "minivm left gmon.out behind"

# Two collections around each of two helpers, with two frames and then one.
echo 'fn half(n) { return n / 2; } fn main() { print(half(8)); }' >half.mini
stats 'collections 4, frames moved 6, frames deoptimised 0, codes freed 0' --stress half.mini
# The frames are four of recurse and one of outer. The codes are those two and first_again.
stats 'collections 3, frames moved 15, frames deoptimised 5, codes freed 3' \
    "$programs/deoptimise.mini"

printf '\xef\xbb\xbf# caf\xc3\xa9\r\nfn main() {\r\n\tprint(42);\r\n} # no newline' >windows.mini
expect 42 "$minivm" windows.mini

rejects '' "1: there is no function 'main'"
rejects '\nfn main(a) {}' "2: 'main' must have no parameters"
rejects '\xef\xbb\xbffn main() {\r\n\r\n1 +;\r\n}' "3: expected an expression, found ';'"
rejects 'fn main() {\nprint(1);\n' "2: expected '}', found the end of the file"
rejects 'fn main() { 1 @ 2; }' "1: expected ';', found '@'"
rejects 'fn main() { let a = 1; 1 + a = 2; }' "1: expected ';', found '='"
rejects 'fn main() {\nif 1 { let a = 1; }\na;\n}' "3: unknown variable 'a'"
rejects 'fn main() {\nmissing();\n}' "2: unknown function 'missing'"
rejects 'fn main() {\nf(1, 2);\n}\nfn f(a) {}' "2: 'f' takes 1 argument, not 2"
rejects 'fn main() { sum(main, 2); }' "1: 'main' takes 0 arguments, not 1"
rejects 'fn main() { sum(0, 2); }' "1: expected a name, found '0'"
rejects 'fn main() { print(); }' "1: 'print' takes 1 argument, not 0"
rejects 'fn main() {}\nfn main() {}' "2: 'main' is already defined"
rejects 'fn f(a, a) {}' "1: 'a' is already defined"
rejects 'global g = 9223372036854775808;' "1: '9223372036854775808' is not a 64-bit decimal number"
rejects 'fn main() {}\n\0' "2: unexpected byte 0x00"
rejects '\xff\xfef\0n\0' "1: this looks like UTF-16; save it as UTF-8"
rejects "fn $(printf 'x%.0s' {1..64})() {}" "1: a word has over 63 characters"
rejects "fn main() { $(printf '(%.0s' {1..1000})" "1: nested more than 200 deep"
rejects "fn main() { $(printf 'let v%d = 0;' {1..257}) }" "1: more than 256 variables and temporaries"
rejects 'fn main() {\n1 / 0;\n}' "2: division by zero"
rejects '\nfn main() { main(); }' "2: stack overflow"
rejects 'fn main() { f(1); }\nfn f(n) { sum(f, 1); }' "2: stack overflow"
refuses 1 'minivm: cannot read absent.mini: No such file or directory' absent.mini
refuses 1 'minivm: cannot read .: Is a directory' .
refuses 2 'minivm: no file to run; try --help'
refuses 2 "minivm: unexpected argument '--fast'; try --help" --fast half.mini

need uftrace
# uftrace preloads its library ahead of ASan's.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}verify_asan_link_order=0
record=(uftrace record --no-event -d trace)

# Every call in the trace ends, under its own name, and it has each collection that minivm counted.
check_trace() {
    local collections
    collections=$(sed -n 's/^collections \([0-9]*\),.*/\1/p' "$1")
    uftrace replay -d trace --no-pager -f none >calls
    awk -v wanted="$collections" '
        /^ *collect\(\)/    { collections++ }
        /\(\) \{$/          { sub(/\(\)$/, "", $1); open[++depth] = $1; next }
        /^ *\} \/\* /       { if (!depth || open[depth--] != $3) bad = 1; next }
        !/\(\);$/           { bad = 1 }
        END                 { exit bad || depth || collections != wanted }' calls ||
        fail "the trace is unbalanced, or lacks some of $collections collections: $(tail calls)"
}

for program in "$programs"/*.mini; do
    for options in --stats '--stats --stress'; do
        # shellcheck disable=SC2086 # several options
        got=$(timeout 120 "${record[@]}" "$minivm" $options "$program" 2>err) ||
            fail "$program $options under uftrace: $(<err)"
        [ "$got" = "$(result_of "$program")" ] || fail "$program $options under uftrace: $got"
        check_trace err
    done
    if PCSLOT_RESOLVE=off timeout 120 "${record[@]}" "$minivm" --stress "$program" >out 2>err; then
        fail "$program works under uftrace with resolution off"
    fi
    # The stale address that uftrace puts back is met by a return, or first by the next walk.
    grep -Eq '^minivm: (returned into the poisoned|.*PCSLOT_ERR_UNKNOWN_CODE)' err ||
        fail "the control said: $(<err)"
    echo "ok: $program under uftrace, and not with resolution off"
done

bash "$srcdir/examples/minivm/demo.sh" "$builddir" >demo || fail "the demo: $(<demo)"
awk '$1 == "square" && $3 == "uftrace" && $4 != $5 { moved = 1 } END { exit !moved }' demo ||
    fail "the demo's table shows no hooked frame that moved: $(<demo)"
