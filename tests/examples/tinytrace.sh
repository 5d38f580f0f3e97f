#!/usr/bin/env bash
# tinytrace prints each call that returns, with its argument and result.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"

cat >program.c <<'END'
#include <setjmp.h>
static jmp_buf back;
static int leave(int n) { longjmp(back, n); }
static int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
int main(void) { return setjmp(back) ? factorial(4) != 24 : leave(7); }
END
compile "$CC" program.o -c -pg -mfentry program.c
compile "$CC" program program.o -Wl,-z,now
tracer="$libdir/libpcslot-mcount.so $builddir/examples/tinytrace/.libs/tinytrace.so"
expect '' env LD_PRELOAD="$tracer" ./program 2>calls

# Functions are numbered as they first appear.
# shellcheck disable=SC2016 # the dollars are awk's
expect $'f1(0) = 1\nf1(1) = 1\nf1(2) = 2\nf1(3) = 6\nf1(4) = 24\nf2(1) = 0' \
    awk -F '(' '!($1 in names) { names[$1] = ++count } { print "f" names[$1] "(" $2 }' calls
