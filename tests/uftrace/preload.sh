#!/usr/bin/env bash
# libpcslot-v8.so does nothing in a process without V8, and finds V8 where it is.
# shellcheck source=lib.sh
. "${0%/*}/../lib.sh"
v8=$libdir/libpcslot-v8.so

compile "$CC" host "$srcdir/tests/uftrace/host.c"
compile "$CC" v8-host -DV8 -rdynamic "$srcdir/tests/uftrace/host.c"
./host >alone.txt 2>&1
env "$preload=$v8" ./host >preloaded.txt 2>&1
diff alone.txt preloaded.txt || fail "the preload changed a host without V8"

env "$preload=$v8" ./v8-host >v8.txt 2>&1
echo "resolver set" | cat alone.txt - | diff - v8.txt || fail "V8 did not get the resolver"
