#!/usr/bin/env python3
"""usage: corpus.py unpack|pack FILE DIRECTORY

A target's corpus is one file with an input on each line, in base64. libFuzzer wants a directory.
"""
import base64
import hashlib
import sys
from pathlib import Path


def unpack(file: Path, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for line in file.read_text().split():
        data = base64.b64decode(line, validate=True)
        (directory / hashlib.sha1(data).hexdigest()).write_bytes(data)


def pack(file: Path, directory: Path) -> None:
    lines = {base64.b64encode(path.read_bytes()).decode() for path in directory.iterdir()}
    file.write_text("".join(f"{line}\n" for line in sorted(lines) if line))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("unpack", "pack"):
        sys.exit(__doc__)
    (pack if sys.argv[1] == "pack" else unpack)(Path(sys.argv[2]), Path(sys.argv[3]))
