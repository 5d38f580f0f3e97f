# shellcheck shell=bash
# tests/lib.sh, for scripts that also run in the Windows lane.
#
#   $windows                     not empty there
#   build_static COMPILER OUTPUT ARGUMENT...
#
# For Windows, what `compile` links is NAME.exe, and NAME is a script that runs it under Wine and
# drops carriage returns from its output. $(runnable PROGRAM.exe) gives the same for other programs.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

windows=''
[[ $host != *-mingw32 ]] || windows=yes

build_static() {
    [ -f "$libdir/libpcslot.a" ] || skip "the static library was not built"
    compile "$@" "$libdir/libpcslot.a"
}

[ -n "$windows" ] || return 0
need wine
export WINEPATH=Z:$libdir WINEDEBUG=${WINEDEBUG:--all,err+all}

launcher() {
    printf '#!/bin/bash\nset -o pipefail\nwine %q "$@" | tr -d "\\r"\n' "$(realpath "$2")" >"$1"
    chmod +x "$1"
}

runnable() {
    local script=$work/launchers/${1##*/}
    mkdir -p "${script%/*}"
    launcher "$script" "$1"
    echo "$script"
}

# Debian's clang does not find mingw's libgcc by itself.
for_host() {
    case $1 in
    gcc | 'gcc '* | g++ | 'g++ '*) echo "$host-$1" ;;
    clang*) echo "$1 --target=$host -Qunused-arguments -L$(dirname "$($CC -print-libgcc-file-name)")" ;;
    *) echo "$1" ;;
    esac
}

# The compiler's own libraries are linked in, as Wine would not find them.
compile() {
    local compiler=$1 output=$2 file=$2 link=(-static)
    shift 2
    case " $* " in
    *' -c '* | *' -S '* | *' -E '*) link=() ;;
    *' -shared '*) ;;
    *) file=$output.exe ;;
    esac
    # shellcheck disable=SC2046 # a compiler may be a command with options
    $(for_host "$compiler") -g -Wall -Wextra -I"$srcdir/include" -I"$srcdir/tests" "${link[@]}" \
        -o "$file" "$@" || return
    [ "$file" = "$output" ] || launcher "$output" "$file"
}

build() {
    compile "$@" "$libdir/libpcslot.dll.a"
}
