#!/usr/bin/env bash
# calltrace writes every call, in a valid trace, also while minivm moves its code.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/mcount
need gcc clang python3 objcopy
calltrace=(bash "$srcdir/examples/calltrace/calltrace.sh" "$builddir")
# The script would preload the libraries into the emulator.
[ -z "$emulator" ] ||
    calltrace=(env "$preload=$libdir/libpcslot-mcount.so:$builddir/examples/calltrace/.libs/calltrace.so")
binary='pro"gram' fentry=-mfentry objcopy=objcopy
[ "$arch" != aarch64 ] || fentry=''
[ -z "$emulator" ] || binary=program objcopy=$host-objcopy
read_trace=(python3 "$here/read_trace.py")
unset CALLTRACE_OUTPUT CALLTRACE_MEGABYTES

# Quotes, controls, good UTF-8, and bad: stray, overlong, a surrogate, too large, cut short.
name=$'q"\\\n\x01\xc3\xa9\xf0\x9f\x98\x80\xff\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82'
shown='q"\\\n\x01\xe9\U0001f600\xff\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82'
parent="3946 fib returned
2 leave unwound
1 main unfinished
1 maybe_jump abandoned
1 maybe_jump returned
1 nap returned
1 $shown returned
1 quit unfinished
2 worker abandoned
3 threads, 0 dropped"
child=$'3 fib returned\n1 main returned\n1 threads, 0 dropped'

for compiler in 'gcc -pg' "clang -pg $fentry" 'gcc -fpatchable-function-entry=5'; do
    compile "$compiler" program.o -c "$here/program.c"
    "$objcopy" --redefine-sym "renamed=$name" program.o
    compile "$CC" "$binary" program.o
    start=${EPOCHREALTIME/[.,]/}
    "${calltrace[@]}" "./$binary" &
    wait $! || fail "the program failed"
    elapsed=$((${EPOCHREALTIME/[.,]/} - start))
    expect "$parent" "${read_trace[@]}" calltrace.$!.json nap 19000 $elapsed
    rm calltrace.$!.json
    expect "$child" "${read_trace[@]}" calltrace.*.json
    rm calltrace.*.json
done

# says MESSAGE SETTING...: the program succeeds under these settings, and calltrace complains.
says() {
    local message=$1
    shift
    env "$@" "${calltrace[@]}" "./$binary" many 2>err || fail "the program failed with $*"
    grep -q "^calltrace: .*$message" err || fail "with $*: $(<err)"
}
export CALLTRACE_OUTPUT=trace.json CALLTRACE_MEGABYTES=1
says 'not a positive number' CALLTRACE_MEGABYTES=1x
says 'No such file' CALLTRACE_OUTPUT=absent/trace.json
says 'No space left' CALLTRACE_OUTPUT=/dev/full
"$objcopy" --strip-all "$(elf "$binary")"
says 'calls were dropped'
"${read_trace[@]}" trace.json >summary
awk '/ 0x[0-9a-f]+ returned$/ { calls += $1 } / dropped$/ { dropped = $3 }
     END { exit !(calls && dropped && calls + dropped == 242786) }' summary ||
    fail "calls are neither written nor counted: $(<summary)"

unset CALLTRACE_MEGABYTES
compile "$CC" traced.o -O1 -pg -c "$here/traced.c"
compile "$CC" interrupted "$here/interrupted.c" traced.o
rm trace.json
expect '' "${calltrace[@]}" ./interrupted
"${read_trace[@]}" trace.json >summary
grep -q ' fib returned' summary || fail "an exit inside a callback lost the trace: $(<summary)"

for program in "$srcdir"/tests/examples/minivm/{callbacks,deoptimise}.mini; do
    minivm=("$(runnable "$builddir/examples/minivm/minivm")" --stress --stats "$program")
    expect "$("${minivm[@]}" 2>plain)" "${calltrace[@]}" "${minivm[@]}" 2>traced
    # A stash holds its address unsigned.
    sed -i -E 's/, (hooked|signed) frames [0-9]+//g' plain traced
    cmp plain traced || fail "minivm's counts differ under calltrace: $(<traced)"
    "${read_trace[@]}" trace.json >summary
    grep -qx "$(sed -E 's/^collections ([1-9][0-9]*),.*/\1/' plain) collect returned" summary ||
        fail "the trace lacks collections: $(<plain) $(<summary)"
    grep -q ' call_helper returned' summary || fail "no call from generated code was traced"
done
