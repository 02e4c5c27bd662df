"""Seeded damage to a core, and the comparison of gcwhy's answers with those for the clean core."""

import json
import os
import random
import struct
from contextlib import contextmanager

from support.cores import HEADER, PAGE, PT_NOTE, WORD, Core, run_capped
from support.gcwhy import query, report, total

TOLERANCE = 0.05
RUNTIME_FILES = r"/app$|/libruby|/libgc\."
EXPORT = "damaged.db"
HEAP_COMMANDS = [["top", "--limit=0"], ["heap"], ["verify"], ["why", "--type=*", "--limit=0"]]
HISTORY_COMMANDS = [["sites", "--limit=0"], ["pauses"], ["log", "--limit=0"]]
OTHER_COMMANDS = [["stats"], ["stack"], ["export", "-o", EXPORT, "--strings"]]
COMMANDS = HEAP_COMMANDS + HISTORY_COMMANDS + OTHER_COMMANDS
COLLECTION_COUNTERS = {"minor_collections", "major_collections", "count", "minor_gc_count",
                       "major_gc_count", "gc_no"}


def headline(command, output):
    """The figures that a reader takes away from a command's answer."""
    if command == "export":
        return query("""SELECT (SELECT sum(size) FROM heap_by_space) AS reachable_size,
                               (SELECT sum(collections) FROM gc_sites) AS collections""",
                     database=EXPORT)[0]
    answer = json.loads(output)
    if command == "top":
        return {"reachable_size": total(answer["holders"], "retained_size")}
    if command == "heap":
        memory = answer["memory"]
        sizes = [memory[f"{kind}_size"] for kind in ("reachable", "uncertain", "garbage")]
        return {"reachable_size": sizes[0], "used_size": sum(sizes)}
    if command == "verify":
        return {"objects": answer["summary"]["objects"]}
    if command == "why":
        return {"reachable_size": total(answer["paths"], "size")}
    if command == "sites":
        return {name: total(answer["sites"], name) for name in ("collections", "pause_ns")}
    if command == "pauses":
        return {name: answer["summary"][name]
                for name in ("collections", "pauses", "pause_ns", "max_pause_ns", "paused_ns")}
    if command == "log":
        return {"collections": len(answer["collections"])}
    if command == "stack":
        return {"frames": sum(len(thread["frames"]) for thread in answer["threads"])}
    return {"heap_size": answer["processes"][0]["heap_size"],
            **{row["name"]: row["value"] for row in answer["counters"]
               if row["name"] in COLLECTION_COUNTERS}}


def ask(path, command):
    """Returns the exit status, and the headline figures if that is 0."""
    name, *options = command
    result = run_capped(name, path, *options, *["--json"] * (name != "export"))
    return result.returncode, None if result.returncode else headline(name, result.stdout)


class Trials:
    """Damages one core again and again, and repairs it in between."""

    def __init__(self, path):
        self.core = core = Core(path)
        self.clean = {command[0]: ask(path, command) for command in COMMANDS}
        assert {status for status, _ in self.clean.values()} == {0}, self.clean
        rows = report("sql", path, "SELECT address, retained_size FROM objects WHERE reachable")
        self.retained = {row["address"]: row["retained_size"] for row in rows["rows"]}
        self.pages = {"anywhere": core.filled_pages(),
                      "ring": core.filled_pages([core.ring]),
                      "static data": core.filled_pages(core.data_of(RUNTIME_FILES))}

    def word_in(self, page, choose):
        """Three times in four, a word that is not 0."""
        words = self.core.unpack(f"{PAGE // WORD}Q", page)
        filled = [i for i, word in enumerate(words) if word]
        is_filled = filled and choose.randrange(4)
        return page + WORD * choose.choice(filled if is_filled else range(len(words)))

    def edits(self, aim, kind, choose):
        """Yields (offset, bytes)."""
        core, pages = self.core, self.pages[aim]
        notes = next(each for each in core.segments if each.type == PT_NOTE)
        is_few = kind in ("headers", "pages") or aim != "anywhere"
        for _ in range(2 ** choose.randrange(5 if is_few else 12)):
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
                other = self.word_in(choose.choice([page, choose.choice(pages)]), choose)
                yield self.word_in(page, choose), core.bytes[other:other + WORD]
            else:
                at = self.word_in(page, choose)
                [old] = core.unpack("Q", at)
                new = choose.choice([0, -1, old + WORD, old - 1, old ^ 1 << choose.randrange(64),
                                     1 << choose.randrange(64), choose.getrandbits(64)])
                yield at, struct.pack("<Q", new % 2**64)

    @contextmanager
    def damaged(self, edits):
        """Gives the (offset, bytes) that were overwritten."""
        originals = []
        try:
            for offset, content in edits:
                originals.append((offset, self.core.bytes[offset:offset + len(content)]))
                self.core.bytes[offset:offset + len(content)] = content
            yield originals
        finally:
            for offset, content in reversed(originals):
                self.core.bytes[offset:offset + len(content)] = content

    def size_held_by(self, originals):
        """The bytes that the overwritten references retained."""
        return sum(self.retained.get(word, 0) for _, content in originals if len(content) >= WORD
                   for word, in struct.iter_unpack("<Q", content))

    def errors(self, command, dropped_size=0):
        """Returns the exit status, and the figures of an answer with status 0 that are wrong."""
        status, figures = ask(self.core.path, command)
        wrong = {}
        for name, clean in self.clean[command[0]][1].items() if status == 0 else []:
            least = clean * (1 - TOLERANCE) - (dropped_size if name == "reachable_size" else 0)
            if figures.get(name) is None or not least <= figures[name] <= clean * (1 + TOLERANCE):
                wrong[name] = figures.get(name), clean
        return status, wrong


def seeds_from_environment(default_count):
    """GCWHY_CORRUPTIONS is COUNT or FIRST:END."""
    return range(*map(int, os.environ.get("GCWHY_CORRUPTIONS", str(default_count)).split(":")))
