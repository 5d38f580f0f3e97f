#!/usr/bin/env bash
# Walking, rewriting and moving are safe in a signal handler, and with other threads stopped.
. "$(dirname "$0")/../lib.sh"
here=$srcdir/tests/walk

compile "$CC" plugin.so -shared -fPIC -Wl,--build-id "$here/plugin.c"
build "$CC" safety -O2 -Wl,-z,now "$here/safety.c"
expect '' ./safety ./plugin.so
build "$CC" interrupt -O2 "$here/interrupt.c"
expect 'never waited' ./interrupt
