"""Reads and edits core files, without gcwhy."""

import mmap
import os
import random
import resource
import struct
import subprocess
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from support.gcwhy import GCWHY
from support.processes import environment, run

PT_LOAD, PT_NOTE, PF_W, PN_XNUM, PAGE, WORD = 1, 4, 2, 0xffff, 4096, 8
E_MACHINE, E_PHOFF, E_PHNUM, E_SHENTSIZE, SH_INFO, SECTION_SIZE = 18, 32, 56, 58, 44, 64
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

    def filled_pages(self):
        return [at for each in self.segments if each.type == PT_LOAD
                for at in range(each.offset, each.offset + each.file_size, PAGE)
                if self.bytes[at:at + PAGE] != bytes(PAGE)]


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


def damage(core, pages, choose):
    """Yields (offset, bytes) for one kind of damage."""
    def word_in(page):
        return page + WORD * choose.randrange(PAGE // WORD)

    kind = choose.choice(["headers", "words", "words", "words", "pointers", "pointers", "pages"])
    notes = next(each for each in core.segments if each.type == PT_NOTE)
    for _ in range(2 ** choose.randrange(5 if kind in ("headers", "pages") else 12)):
        page = choose.choice(pages)
        if kind == "headers":
            start, size = choose.choice([(0, 64 + HEADER.size * len(core.segments)),
                                         (notes.offset, notes.file_size)])
            yield start + choose.randrange(size), choose.randbytes(1)
        elif kind == "pages":
            other = choose.choice(pages)
            yield page, choose.choice([bytes(PAGE), b"\xff" * PAGE, choose.randbytes(PAGE),
                                       core.bytes[other:other + PAGE]])
        elif kind == "pointers":
            other = word_in(choose.choice([page, choose.choice(pages)]))
            yield word_in(page), core.bytes[other:other + WORD]
        else:
            at = word_in(page)
            [old] = core.unpack("Q", at)
            new = choose.choice([0, -1, old + WORD, old - 1, old ^ 1 << choose.randrange(64),
                                 1 << choose.randrange(64), choose.getrandbits(64)])
            yield at, struct.pack("<Q", new % 2**64)


@contextmanager
def damaged(core, pages, choose):
    originals = []
    for offset, content in damage(core, pages, choose):
        originals.append((offset, core.bytes[offset:offset + len(content)]))
        core.bytes[offset:offset + len(content)] = content
    try:
        yield
    finally:
        for offset, content in reversed(originals):
            core.bytes[offset:offset + len(content)] = content


COMMANDS = [["top"], ["top"], ["heap"], ["verify"], ["stats"], ["stack"], ["sites"], ["pauses"],
            ["log"], ["why", "--type", "*"], ["export", "-o", "damaged.db", "--strings"]]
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
    assert "CRITICAL" not in result.stderr and (result.returncode == 0 or result.stderr)
    return result


def try_corruptions(path, seeds):
    """Returns the exit statuses."""
    core = Core(path)
    pages = core.filled_pages()
    statuses = []
    for seed in seeds:
        choose = random.Random(seed)
        command, *options = choose.choice(COMMANDS)
        print("seed", seed)
        with damaged(core, pages, choose):
            statuses.append(run_capped(command, path, *options).returncode)
    return statuses


def seeds_from_environment(default_count):
    """GCWHY_CORRUPTIONS is COUNT or FIRST:END."""
    return range(*map(int, os.environ.get("GCWHY_CORRUPTIONS", str(default_count)).split(":")))
