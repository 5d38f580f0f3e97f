#!/usr/bin/env bash
# One aarch64 minivm moves signed return addresses, and runs on a processor that cannot sign.
# shellcheck source=examples/minivm_common.sh
. "$(dirname "$0")/minivm_common.sh"

# on CPU PROGRAM OPTION...
on() {
    runs "$2" env QEMU_CPU="$1" "$minivm" --stats "${@:3}"
}

if [ -z "$emulator" ]; then
    runs "$programs/callbacks.mini" "$minivm" --stats --stress
    grep -qw paca /proc/cpuinfo || skip "this processor does not sign return addresses"
    counted 'signed frames'
    exit
fi

# One signature in 128 is all zeros, and so does not show. Each of these moves many.
on max,pauth-impdef=on "$programs/callbacks.mini" --stress
counted 'signed frames'
# With the architecture's own cipher.
on max "$programs/deoptimise.mini" --stress
counted 'signed frames' 'frames deoptimised'

for program in "$programs"/{deoptimise,fibers,generations,threads}.mini; do
    on cortex-a57 "$program" --generational --stress
    counted 'frames moved'
    [ "$(count 'signed frames')" = 0 ] || fail "$program has signed frames: $(<err)"
done
