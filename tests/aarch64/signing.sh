#!/usr/bin/env bash
# Signed and unsigned code together, on processors with and without pointer authentication.
# shellcheck source=aarch64/common.sh
. "$(dirname "$0")/common.sh"
need_feature paca
need gcc clang

compile "$CC" mixed.o -O2 -c "$here/mixed.c"
for compiler in 'clang -O2' 'gcc -O2'; do
    for layer in none:none a:standard b:pac-ret+b-key; do
        compile "$compiler" "${layer%:*}.o" -c -fPIC -DLAYER="layer_${layer%:*}" \
            -mbranch-protection="${layer#*:}" "$here/layer.c"
    done
    compile "$CC" layer.so -shared -Wl,--build-id b.o
    build "$CC" mixed mixed.o none.o a.o b.o
    expect signed ./mixed ./layer.so
done
if (./mixed ./layer.so strip) >out 2>&1 || grep failed out; then
    fail "this processor does not check signatures: $(cat out)"
fi

# hook/exceptions.sh has the A key.
build "$CXX" exceptions -O2 -std=c++17 -mbranch-protection=pac-ret+leaf+b-key "$srcdir/tests/hook/exceptions.cc"
on_each_cpu expect ok ./exceptions

[ -n "$emulator" ] || exit 0
QEMU_CPU=max expect signed ./mixed ./layer.so
QEMU_CPU=cortex-a57 expect 'never signed' ./mixed ./layer.so
