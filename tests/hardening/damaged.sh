#!/usr/bin/env bash
# A module that the loader accepts, but whose notes are not mapped, as editing tools may leave them.
# shellcheck source=hardening/common.sh
. "$(dirname "$0")/common.sh"
need python3

compile "$CC" notes.so -shared -fPIC -Wl,--build-id "$here/traced.c"
python3 - <<'PYTHON'
import struct

with open("notes.so", "r+b") as file:
    image = bytearray(file.read())
    (table,) = struct.unpack_from("<Q", image, 32)
    size, count = struct.unpack_from("<HH", image, 54)
    moved = 0
    for at in range(table, table + size * count, size):
        kind, _, _, _, _, _, _, alignment = struct.unpack_from("<IIQQQQQQ", image, at)
        if kind == 4 and alignment == 4:  # PT_NOTE; the loader reads those aligned to 8
            struct.pack_into("<Q", image, at + 16, 1 << 60)
            moved += 1
    assert moved
    file.seek(0)
    file.write(image)
PYTHON
build "$CC" program "$here/settings.c"
expect off env LD_PRELOAD=./notes.so ./program
