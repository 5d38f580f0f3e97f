#!/usr/bin/env bash
# Walking, rewriting and moving are safe in a signal handler, and with other threads stopped.
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/walk

compile "$CC" plugin.so -shared -fPIC -Wl,--build-id "$here/plugin.c"
flags=()
[ "$use_dl_find_object" = yes ] || flags=(-DCHECKED_COPIES)
build "$CC" safety -O2 "${flags[@]}" -Wl,-z,now "$here/safety.c"
if [ -z "$emulator" ]; then
    expect '' ./safety ./plugin.so
else
    QEMU_STRACE=1 expect '' ./safety ./plugin.so 2>calls
    last=$(sed -n '/ prctl(38,/,$p' calls | grep -oP '^\d+ \K\w+' | xargs)
    [ "$last" = 'prctl rt_sigreturn exit_group' ] || fail "the warm walk made system calls: $last"
fi
build "$CC" interrupt -O2 "$here/interrupt.c"
expect 'never waited' ./interrupt
