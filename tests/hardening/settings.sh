#!/usr/bin/env bash
# Settings in the environment, as people type them, and in a privileged program.
# shellcheck source=hardening/common.sh
. "$(dirname "$0")/common.sh"
need_static_libraries
unset PCSLOT_RESOLVE PCSLOT_EVENTS
export PCSLOT_EVENTS_DIR=.

compile "$CC" program -rdynamic "$here/settings.c" "$here/tracer.c" "$libdir/libpcslot.a"

# says OUTPUT VARIABLE=VALUE...: all that the program prints, on both streams.
says() {
    local wanted=$1 got
    shift
    got=$(env "$@" ./program "${directory:-.}" 2>&1) || fail "status $? with $*"
    [ "$got" = "$wanted" ] || fail "with $* it said '$got', not '$wanted'"
}

for value in off OFF ' Off ' $'off\r' $'\tno' False 0 '"off"' "' off '"; do
    says off PCSLOT_RESOLVE="$value"
    says resolves PCSLOT_EVENTS="$value"
done
for value in '' ' ' on ON Yes true ' 1'; do
    says resolves PCSLOT_RESOLVE="$value"
done

# refuses VALUE QUOTED
refuses() {
    says "libpcslot: PCSLOT_RESOLVE is ignored: unknown value '$2'; use on or off"$'\nresolves' \
        PCSLOT_RESOLVE="$1"
    says "libpcslot: PCSLOT_EVENTS is ignored: unknown word '$2'; use jitdump, perfmap, gdb, attach or off"$'\nresolves' \
        PCSLOT_EVENTS="jitdump,$1"
}
refuses ' of ' of
refuses %s%n %s%n
refuses $'off\xc2\xa0' 'off\xc2\xa0'
refuses $'\xef\xbb\xbfoff' '\xef\xbb\xbfoff'
refuses "$(printf '%010000d' 0)" "$(printf '%073d' 0)..."

for value in jitdump ' JitDump ' $'jitdump\r' '"jitdump, gdb"' 'GDB;jitdump;' 'jitdump  jitdump'; do
    says 'resolves, thread, dump' PCSLOT_EVENTS="$value"
done
mkdir 'a b' 'spaced '
for value in 'a b' ' a b ' $'a b/\r' '"a b"'; do
    directory='a b' says 'resolves, thread, dump' PCSLOT_EVENTS=jitdump PCSLOT_EVENTS_DIR="$value"
done
directory='spaced ' says 'resolves, thread, dump' PCSLOT_EVENTS=jitdump PCSLOT_EVENTS_DIR='spaced '

# Only root can give a file away. Set-group-id is privileged in the same way.
chmod 777 .
if chown 65534 program 2>/dev/null; then
    chmod u+s program
else
    group=$(id -G | tr ' ' '\n' | grep -vx "$(id -g)" | head -n 1) || skip "cannot make a privileged program"
    chgrp "$group" program
    chmod g+s program
fi
[[ $(./program) == *privileged ]] || skip "this file system ignores set-user-id"
says 'resolves, privileged' PCSLOT_RESOLVE=off PCSLOT_EVENTS=jitdump
says 'resolves, privileged' PCSLOT_RESOLVE=nonsense PCSLOT_EVENTS=nonsense
