#!/usr/bin/env bash
# Each public header by itself, for Microsoft's ABI with GNU extensions as errors.
# shellcheck source=tests/portable/lib.sh
. "$(dirname "$0")/../portable/lib.sh"
need clang

strict=(--target=x86_64-pc-windows-msvc -ffreestanding -fsyntax-only -I"$srcdir/include" -Wall -Wextra
    -pedantic -Wgnu -Wno-language-extension-token -Werror)
headers=("$srcdir"/include/pcslot.h "$srcdir"/include/pcslot/*.h)
clang "${strict[@]}" -x c -std=c11 "${headers[@]}"
clang "${strict[@]}" -x c++ -std=c++11 -DPCSLOT_DLL "${headers[@]}"

# clang takes these for any target, and MSVC does not.
for header in "${headers[@]}"; do echo "#include \"$header\""; done >all.c
clang "${strict[@]:0:2}" -I"$srcdir/include" -E all.c |
    awk '/^# [0-9]/ { ours = $3 ~ /pcslot/ } ours && /__(attribute__|typeof|asm|builtin|extension|int128)/' >gnu
[ ! -s gnu ] || fail "GNU extensions in public headers: $(cat gnu)"
