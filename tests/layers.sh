#!/usr/bin/env bash
# A folder of lib/ may include only the folders before it in this list, and no platform is tested for
# outside os/ and arch/.
set -euo pipefail
cd "$(dirname "$0")/../lib"
layers=("os|arch" base dwarf stack resolve code unwind walk hook gc sample events)

status=0
for dir in */; do
    dir=${dir%/}
    allowed=''
    for layer in "${layers[@]}"; do
        allowed+="$layer|"
        [[ ! $dir =~ ^($layer)$ ]] || break
    done
    if grep -rnE '#include "[a-z]+/' "$dir" | grep -vE "#include \"(${allowed%|})/"; then
        echo "lib/$dir uses a folder that comes after it" >&2
        status=1
    fi
done
if grep -rnE '^# *(if|elif).*(__linux__|_WIN32|__x86_64__|__aarch64__)' . --exclude-dir={os,arch}; then
    echo "a platform test outside lib/os and lib/arch" >&2
    status=1
fi
exit $status
