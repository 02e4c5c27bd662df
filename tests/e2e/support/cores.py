"""Reads and edits core files, without gcwhy."""

import json
import mmap
import os
import re
import resource
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from support.gcwhy import GCWHY
from support.processes import environment, run

PT_LOAD, PT_NOTE, PF_W, PN_XNUM, PAGE, WORD = 1, 4, 2, 0xffff, 4096, 8
E_MACHINE, E_PHOFF, E_PHNUM, E_SHENTSIZE, SH_INFO, SECTION_SIZE = 18, 32, 56, 58, 44, 64
NT_FILE_HEADER = b"ELIFCORE\0\0\0\0"  # the type and name of the note that lists mapped files
HEADER = struct.Struct("<IIQQQQQQ")
Segment = namedtuple("Segment", "type flags offset address physical file_size size alignment")


class Core:
    def __init__(self, path):
        self.path = Path(path)
        with open(path, "r+b") as file:
            self.bytes = mmap.mmap(file.fileno(), 0)
        [table], [count] = self.unpack("Q", E_PHOFF), self.unpack("H", E_PHNUM)
        self.segments = [Segment(*HEADER.unpack_from(self.bytes, table + i * HEADER.size))
                         for i in range(count)]

    def unpack(self, form, offset):
        return struct.unpack_from(f"<{form}", self.bytes, offset)

    def pack(self, form, offset, *values):
        struct.pack_into(f"<{form}", self.bytes, offset, *values)

    def offset_of(self, address):
        [offset] = [each.offset + address - each.address for each in self.segments
                    if each.type == PT_LOAD and 0 <= address - each.address < each.file_size]
        return offset

    def __getitem__(self, address):
        return self.unpack("Q", self.offset_of(address))[0]

    def __setitem__(self, address, word):
        self.pack("Q", self.offset_of(address), word)

    def split_segments(self, least_count):
        """As the kernel writes a process with that many mappings, which it does not allow here."""
        pieces = []
        for each in self.segments:
            if each.type != PT_LOAD or each.file_size != each.size or not each.flags & PF_W:
                pieces.append(each)
                continue
            pieces += [each._replace(offset=each.offset + at, address=each.address + at,
                                     file_size=PAGE, size=PAGE) for at in range(0, each.size, PAGE)]
        spare = Segment(PT_LOAD, 0, 0, 0, 0, 0, PAGE, PAGE)
        pieces[1:1] = [spare._replace(address=(1 << 40) + 2 * i * PAGE) for i in range(least_count)]
        section = bytearray(SECTION_SIZE)
        struct.pack_into("<I", section, SH_INFO, len(pieces))
        self.pack("QQ", E_PHOFF, len(self.bytes) + SECTION_SIZE, len(self.bytes))
        self.pack("H", E_PHNUM, PN_XNUM)
        self.pack("HHH", E_SHENTSIZE, SECTION_SIZE, 1, 0)
        with open(self.path, "ab") as file:
            file.write(section + b"".join(HEADER.pack(*each) for each in pieces))

    def filled_pages(self, segments=None):
        """The file offsets of the pages that are not all zeros."""
        return [at for each in segments or self.segments if each.type == PT_LOAD
                for at in range(each.offset, each.offset + each.file_size, PAGE)
                if self.bytes[at:at + PAGE] != bytes(PAGE)]

    def mapped_files(self):
        """Maps the address of each mapping of a file to the file's path."""
        notes = next(each for each in self.segments if each.type == PT_NOTE)
        at = self.bytes.find(NT_FILE_HEADER, notes.offset) + len(NT_FILE_HEADER)
        [count] = self.unpack("Q", at)
        starts = self.unpack(f"{3 * count}Q", at + 2 * WORD)[::3]
        paths = self.bytes[at + (2 + 3 * count) * WORD:notes.offset + notes.file_size].split(b"\0")
        return dict(zip(starts, map(os.fsdecode, paths)))

    def data_of(self, pattern):
        """The writable segments of the files whose paths match, each with the .bss after it."""
        paths = self.mapped_files()
        writable = [each for each in self.segments if each.type == PT_LOAD and each.flags & PF_W]
        data = [each for each in writable if re.search(pattern, paths.get(each.address, ""))]
        ends = {each.address + each.size for each in data}
        return data + [each for each in writable if each.address in ends - paths.keys()]

    @property
    def ring(self):
        return self.data_of("gcwhy-ring")[0]


def evaluate(expression, executable, core):
    """A number, as GDB finds it in a core."""
    output = run("gdb", "-nx", "-batch", executable, core, "-ex", f"print/x {expression}").stdout
    return int(output.split()[-1], 16)


def core_at_next_stop(process, *commands):
    """Lets a waiting program go on under GDB, until a breakpoint or a signal stops it."""
    script = ["handle SIGPWR SIGXCPU nostop noprint", *commands,
              f"shell echo > /proc/{process.pid}/fd/0", "continue", "gcore stopped.core", "kill"]
    result = run("gdb", "-nx", "-batch", "--readnever", "-p", process.pid,
                 *(f"-ex={line}" for line in script))
    return Path("stopped.core"), result.stdout


MOST_SECONDS, MOST_BYTES = 20, 1 << 30


def run_capped(*arguments):
    """Fails the test if gcwhy crashes, or needs more than the caps allow."""
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if "sanitized" not in str(GCWHY):  # ASan reserves terabytes
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES,) * 2)

    result = subprocess.run([GCWHY, *map(str, arguments)], env=environment(), preexec_fn=cap,
                            capture_output=True, text=True, timeout=6 * MOST_SECONDS)
    assert result.returncode in (0, 1, 3), (arguments, result.returncode, result.stderr[-3000:])
    assert "CRITICAL" not in result.stderr
    assert result.returncode == 0 or result.stderr or json.loads(result.stdout)["warnings"]
    return result
