#!/usr/bin/env bash
# minivm names what is wrong with a program or a command line.
# shellcheck source=examples/minivm_common.sh
. "$(dirname "$0")/minivm_common.sh"

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
    local wanted=$1 message=$2 status=0
    shift 2
    attempt "$minivm" "$@" || status=$?
    sed -i -E '/^==[0-9]+==WARNING: ASan|^False positive|^For details see/d' err # about fibers
    [ "$status: $(<err)" = "$wanted: $message" ] ||
        fail "got '$status: $(<err)', not '$wanted: $message'"
    echo "ok: $message"
}

# rejects SOURCE MESSAGE: the source may have backslash escapes.
rejects() {
    printf '%b' "$1" >bad.mini
    refuses 1 "bad.mini:$2" bad.mini
}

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
# shellcheck disable=SC2016 # the dollars are minivm's
{
    rejects 'fn main() { let $a = 1; }' "1: expected an object, found a number"
    rejects 'fn main() { let $a = nil; $a = 1; }' "1: expected an object, found a number"
    rejects 'fn $f() { return 1; }' "1: expected an object, found a number"
    for statement in 'let a = nil' 'nil + 1' '1 / nil' '-nil' 'g = nil' 'return nil'; do
        rejects "global g = 0; fn main() { $statement; }" "1: expected a number, found an object"
    done
    rejects 'global $g = 0;' "1: a global cannot hold an object"
    rejects 'fn main() { number(1); }' "1: argument 1 of 'number' must be an object"
    rejects 'fn main() { f(nil, nil); } fn f($a, b) {}' "1: argument 2 of 'f' must be a number"
    rejects 'fn main() { spawn(f, nil); } fn f(a) {}' "1: argument 1 of 'f' must be a number"
    rejects 'fn main() { fiber($f, nil); }' "1: '\$f' gives an object, and cannot be an argument"
    rejects 'fn main() { $next(nil); }' "1: expected an object, found nil"
    rejects 'fn main() { sleep(-1); }' "1: cannot sleep for a negative time"
    rejects 'fn main() { yield(1); }' "1: 'yield' outside a fiber"
    rejects 'fn f($a) {} fn main() { let t = spawn(f, nil); join(t); join(t); }' \
        "1: thread 1 does not exist"
    rejects 'fn f($a) {} fn main() { let k = fiber(f, nil); resume(k); resume(k); }' \
        "1: fiber 1 does not exist"
    rejects 'global k = 0; fn f($a) { resume(k); } fn main() { resume(k = fiber(f, nil)); }' \
        "1: fiber 1 is running"
    rejects 'global t = 0; fn f($a) { while t == 0 {} join(t); } fn main() { t = spawn(f, nil); }' \
        "1: thread 1 would wait for itself"
    rejects 'fn f($a) { while 1 { sleep(1); } } fn g($t) { join(number($t)); } fn main() {
        let $t = $node(spawn(f, nil), nil); spawn(g, $t); g($t); }' \
        "1: thread 1 is being joined already"
    rejects 'fn f($a) { f($a); } fn main() { join(spawn(f, nil)); }' "1: stack overflow"
    rejects 'fn f($a) { f($a); } fn main() { resume(fiber(f, nil)); }' "1: stack overflow"
    rejects 'fn f($a) {} fn main() { while 1 { fiber(f, nil); } }' \
        "1: more than 1000 threads and fibers"
    echo 'fn main() { let $a = nil; while 1 { $a = $node(0, $a); } }' >endless.mini
    refuses 1 'minivm: more than 1000000 objects are in use' endless.mini
}
refuses 1 'minivm: cannot read absent.mini: No such file or directory' absent.mini
reason=${windows:+Permission denied}
refuses 1 "minivm: cannot read .: ${reason:-Is a directory}" .
refuses 2 'minivm: no file to run; try --help'
refuses 2 "minivm: unexpected argument '--fast'; try --help" --fast bad.mini
