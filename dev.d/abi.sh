# shellcheck shell=bash
# shellcheck disable=SC2154 # root and the package lists are dev's
# The ABI lane, and the command that rewrites its baseline in abi/.
#
# Exported functions are jumps written in assembly, so a library's debug information does not give
# their types. Each library is therefore described twice: by its symbols, and by a stand-in that is
# compiled from its header.

declare -A abi_headers=([libpcslot]=pcslot.h [libpcslot-mcount]=pcslot/mcount.h)

# stand_in TREE HEADER: C with a variable for each function, type and constant. The order of the
# table that copies of libpcslot share is ABI too.
stand_in() {
    local preprocess=(gcc -E -I"$1/include" -include "$2" -x c /dev/null) text
    text=$("${preprocess[@]}" -P | tr '\n' ' ')
    echo "#include <$2>"
    grep -oP 'visibility\("default"\)\)\)[^;(]*\b\Kpcslot_\w+(?=\()' <<<"$text" |
        sed 's/.*/__typeof__(&) *function_&;/'
    grep -oP '\b(struct|union|enum) pcslot_\w+(?= *\{)|\(\* *\Kpcslot_\w+(?=\) *\()' <<<"$text" |
        awk '{ print $0 " *type_" $NF ";" }'
    "${preprocess[@]}" -dM | awk '$2 ~ /^PCSLOT_[A-Z0-9_]+$/ && $2 !~ /VERSION/ && $3 ~ /^[-(0-9]/ {
        print "enum { value_of_" $2 " = " $2 " } constant_" $2 ";" }' | sort
    [ "$2" != pcslot.h ] ||
        printf 'enum {\n#define PCS_FUNCTION(name) place_of_##name,\n#include "%s"\n} table;\n' "$1/lib/api.def"
}

# describe TREE LIBRARY-DIRECTORY OUTPUT-DIRECTORY
describe() {
    local library file
    mkdir -p "$3"
    for library in "${!abi_headers[@]}"; do
        strip --strip-debug -o "$3/$library.symbols" "$2/$library.so"
        stand_in "$1" "${abi_headers[$library]}" | gcc -g -shared -fPIC -I"$1/include" -o "$3/$library.types" -x c -
        for file in "$3/$library".{symbols,types}; do
            abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --type-id-style hash \
                --out-file "$file.abi" "$file"
        done
    done
}

# compare BASELINE-DIRECTORY DIRECTORY: additions count too, or nothing would protect them later.
compare() {
    local file status=0
    for file in "$2"/*.abi; do
        abidiff --no-default-suppression --harmless "$1/${file##*/}" "$file" || status=1
    done
    return $status
}

describe_build() {
    install "${build_packages[@]}" abigail-tools
    configure default
    make libpcslot.la libpcslot-mcount.la >make.log
    rm -rf abi
    describe "$root" .libs abi/now
}

# notices WORD FILE SED-SCRIPT: the comparison fails, and names WORD, after this change to a copy.
notices() {
    rm -rf abi/broken
    mkdir -p abi/broken/lib
    cp -r "$root/include" abi/broken
    cp "$root/lib/api.def" abi/broken/lib
    sed -i "$3" "abi/broken/$2"
    describe "$PWD/abi/broken" .libs abi/broken
    if compare abi/now abi/broken >abi/report || ! grep -q "$1" abi/report; then
        die "abidiff does not notice a change to $1"
    fi
}

lane_abi() {
    describe_build
    notices caller_sp include/pcslot/walk.h 's/uintptr_t caller_sp;/uintptr_t inserted, caller_sp;/'
    notices pcslot_backtrace include/pcslot/walk.h 's/\(pcslot_backtrace(.*\)int max/\1long max/'
    notices PCSLOT_HOOK_TIMED include/pcslot/hook.h 's/\(define PCSLOT_HOOK_TIMED\) 0x/\1 0x1/'
    notices pcslot_mcount_patch include/pcslot/mcount.h 's/pcslot_mcount_patch(size_t/pcslot_mcount_patch(int/'
    notices place_of_version lib/api.def '/^PCS_FUNCTION(status_name)/d'
    compare "$root/abi" abi/now ||
        die "the ABI differs from abi/. If it has only grown, and compatibly, run ./dev abi"
    echo "abi: as in the baseline"
}

rewrite_baseline() {
    describe_build
    cp abi/now/*.abi "$root/abi"
}
