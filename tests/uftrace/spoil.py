"""Copies libmcount with one change that libpcslot must notice: spoil.py HOW FROM TO."""
import re
import struct
import sys

how, source, target = sys.argv[1:]
with open(source, "rb") as file:
    original = file.read()


def grow_entries(match):
    """setjmp's snapshot is a 32-byte header and 1,024 entries. Allocating more is harmless."""
    (size,) = struct.unpack("<I", match[1])
    return b"\xbf" + struct.pack("<I", size + {"entry-size": 8 * 1024, "snapshot": 8}[how])


if how == "nothing":
    image = original
elif how == "export":
    image = original.replace(b"mcount_restore\0", b"mcount_restorX\0")
else:
    image = re.sub(rb"\xbf(\x20[\x00\x20\x40\x60\x80\xa0\xc0\xe0][\x01-\x07]\x00)", grow_entries, original)
assert (image == original) == (how == "nothing"), "found nothing to change"
with open(target, "wb") as file:
    file.write(image)
