#!/usr/bin/env bash
# PCSLOT_EVENTS, in a program that never polls.
# shellcheck source=events/common.sh
. "$(dirname "$0")/common.sh"

build "$CC" plain "$here/plain.c"

# run SETTING COMMAND...: leaves the process id in $pid, and what else it printed in $said.
run() {
    local setting=$1
    shift
    said=$(printf '%s\n' "$@" | timeout 60 env PCSLOT_EVENTS="$setting" "${program:-./plain}" 2>&1) ||
        fail "status $? with '$setting': $said"
    pid=$(grep -m1 -E '^[0-9]+$' <<<"$said")
    said=$(grep -vE '^[0-9]+$' <<<"$said" | xargs -d '\n') || true
    if [[ $setting == *[Mm][Aa][Pp]* ]]; then maps+=("/tmp/perf-$pid.map"); fi
}

says() {
    [ "$said" = "$1" ] || fail "it said '$said', not '$1'"
}

has_no_files() {
    if [ -e "jit-$pid.dump" ] || [ "/tmp/perf-$pid.map" -nt plain ]; then fail "there is a file"; fi
}

run $' JitDump ,\tPERFMAP, ' 'add first' threads
says '2 threads'
[ "$(<"/tmp/perf-$pid.map")" = '100000000000 10 first' ] || fail "the map is wrong"
grep -q first "jit-$pid.dump" || fail "the jitdump lacks the function"

for setting in '' ' , ' OFF; do
    run "$setting" 'add f' threads
    says '1 threads'
    has_no_files
done

refused() {
    run "$1" 'add f' threads
    says "libpcslot: PCSLOT_EVENTS is ignored: $2 1 threads"
    has_no_files
}
refused 'jitdump,prefmap' "unknown word 'prefmap'; use jitdump, perfmap, gdb, attach or off"
refused attach "'attach' needs a sink, as in 'jitdump,attach'"
refused 'off,gdb' "'off' must stand alone"
PCSLOT_EVENTS_DIR=absent refused jitdump 'cannot use the directory absent: there is none'

# The jitdump is made first, and must go again when the map cannot be.
# shellcheck disable=SC2016 # for the inner shell
printf '%s\n' '#!/bin/sh' 'ln -sf "$PWD/target" /tmp/perf-$$.map && exec ./plain' >linked
chmod +x linked
program=./linked refused jitdump,perfmap 'cannot start the perfmap sink in /tmp: permission denied'
[ ! -e target ] || fail "a link was followed"

run jitdump limit 'add f'
says 'libpcslot: the jitdump sink has stopped: a file could not be created or written'

# Standard error is at the same limit.
printf 'limit\nadd f\n' | PCSLOT_EVENTS=jitdump ./plain >/dev/null 2>err || fail "status $? from a complaint"

# The library's thread keeps no process alive.
if natively "being the last thread: the emulator's own never ends"; then
    run jitdump 'add survivor' leave
    grep -q survivor "jit-$pid.dump" || fail "no function after pthread_exit"
fi

cp "$libdir/libpcslot.so" second.so
run perfmap 'load ./second.so' 'add once' threads
says '2 threads'
[ "$(<"/tmp/perf-$pid.map")" = '100000000000 10 once' ] || fail "the map is wrong with two copies"

# converse SETTING: starts the program in the background, with its input on descriptor 3.
converse() {
    rm -f in out
    mkfifo in
    PCSLOT_EVENTS=$1 ./plain <in >out &
    pid=$!
    started=("$pid")
    maps+=("/tmp/perf-$pid.map")
    exec 3>in
}

hang_up() {
    exec 3>&-
    wait "${started[0]}" || fail "status $?"
    started=()
}

has_lines() {
    [ "$(wc -l <out)" -ge "$1" ]
}

has_closed() {
    ! grep -q "jit-$pid.dump" "/proc/$pid/maps"
}

# Events arrive while the program runs, also in a child.
converse jitdump
echo 'add early' >&3
await grep -q early "jit-$pid.dump"
if natively 'a thread in a forked child: it crashes qemu-user'; then
    printf 'fork\nadd young\n' >&3
    await has_lines 2
    child=$(tail -n 1 out)
    await grep -q young "jit-$child.dump"
    await grep -q early "jit-$child.dump"
fi
hang_up
if grep -q young "jit-$pid.dump"; then fail "the child wrote to its parent's file"; fi

converse 'attach jitdump perfmap'
printf 'add before\nthreads\n' >&3
await has_lines 2
ln -s plain "pcslot-$pid.attach"
sleep 0.2 # a chance to take the link for a file
has_no_files
rm "pcslot-$pid.attach"
touch "pcslot-$pid.attach"
await grep -q before "jit-$pid.dump"
rm "pcslot-$pid.attach"
await has_closed
printf 'add between\nthreads\n' >&3
await has_lines 3
if grep -q between "jit-$pid.dump"; then fail "an event after detaching"; fi
touch "pcslot-$pid.attach"
await grep -q between "/tmp/perf-$pid.map"
hang_up

natively 'set-group-id programs: it is the emulator that runs' || exit 0

# A program that is set-group-id is privileged in the same way as one that is set-user-id.
[ -f "$libdir/libpcslot.a" ] || skip "the static library was not built"
compile "$CC" privileged "$here/plain.c" "$libdir/libpcslot.a"
program=./privileged run jitdump threads
says '2 threads'
group=$(id -G | tr ' ' '\n' | grep -vx "$(id -g)" | head -n 1) || group=65534
if ! chgrp "$group" privileged 2>/dev/null || ! chmod g+s privileged; then
    skip "cannot make a set-group-id program"
fi
program=./privileged run jitdump,nonsense 'add f' threads
[[ $said == *privileged ]] || skip "this file system ignores set-group-id"
says '1 threads, privileged'
program=./privileged run jitdump 'add f' threads
says '1 threads, privileged'
has_no_files
