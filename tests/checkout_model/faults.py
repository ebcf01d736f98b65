"""The test's side of `hook/sitecustomize.py`: it orders a kill or a full disk for one of the server's next steps."""

import mmap
import os
import struct
from pathlib import Path

HOOK = Path(__file__).with_name("hook")
ORDER = struct.Struct("qq200s")  # the steps to go, the pages to leave free, and the file that fills a disk


class Faults:
    def __init__(self, file):
        file.write_bytes(bytes(ORDER.size))
        with file.open("r+b") as opened:
            self._order = mmap.mmap(opened.fileno(), 0)
        self.environ = {"FAULT_ORDER": str(file)}
        self._placeholder_value = None

    def kill_at(self, step):
        self._order[:] = ORDER.pack(step, 0, b"")

    def fill_at(self, step, disk, spare_pages):
        self._placeholder_value = disk / "filler"
        self._order[:] = ORDER.pack(step, spare_pages, bytes(self._placeholder_value))

    def lift(self):
        """Cancels the order and frees the disk. Tells whether the fault had struck."""
        struck = ORDER.unpack(self._order)[0] == 0
        self._order[:] = bytes(ORDER.size)
        if self._placeholder_value and self._placeholder_value.exists():
            os.truncate(self._placeholder_value, 0)  # the server has it open
            self._placeholder_value.unlink()
        return struck
