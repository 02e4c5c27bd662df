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
COMMANDS = {line.split()[0]: line.split() for line in [
    "top --limit=0", "heap", "verify", "why --type=* --limit=0", "sites --limit=0", "pauses",
    "log --limit=0", "stats", "stack", f"export -o {EXPORT} --strings"]}
# Where damage is aimed, and the commands that read that part.
AIMS = {"anywhere": list(COMMANDS), "ring": ["sites", "pauses", "log", "stats", "export"],
        "static data": ["top", "heap", "verify", "why", "stats", "stack", "export"]}
KINDS = ["words", "words", "pointers", "pages"]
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
    options = COMMANDS[command][1:] + ["--json"] * (command != "export")
    result = run_capped(command, path, *options)
    return result.returncode, None if result.returncode else headline(command, result.stdout)


class Trials:
    """Damages one core again and again, and repairs it in between."""

    def __init__(self, path):
        self.core = core = Core(path)
        self.clean = {command: ask(path, command)[1] for command in COMMANDS}
        assert None not in self.clean.values(), self.clean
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

    def try_edits(self, command, edits, may_be_valid=False):
        """Returns the exit status. Fails if that is 0 and a headline figure is wrong.

        A reference or a counter that is replaced by another valid value gives the core of a healthy
        program, which no reader could tell from this one. With `may_be_valid`, the reachable size
        may therefore lack what the overwritten references retained, and an overwritten counter may
        have its new value."""
        with self.damaged(edits) as originals:
            status, figures = ask(self.core.path, command)
        lost = {word for _, content in originals if may_be_valid and len(content) >= WORD
                for word, in struct.iter_unpack("<Q", content)}
        dropped_size = sum(self.retained.get(word, 0) for word in lost)
        for name, clean in self.clean[command].items() if status == 0 else []:
            if name in COLLECTION_COUNTERS and clean in lost:
                continue
            least = clean * (1 - TOLERANCE) - (dropped_size if name == "reachable_size" else 0)
            assert least <= figures[name] <= clean * (1 + TOLERANCE), (command, name)
        return status

    def try_seed(self, seed):
        """Seeds take turns at aiming anywhere, at the ring and at static data."""
        choose = random.Random(seed)
        aim = list(AIMS)[seed % len(AIMS)]
        kind = choose.choice(KINDS + ["headers"] * (aim == "anywhere"))
        print("seed", seed, aim, kind)
        may_be_valid = kind != "pages" or aim == "anywhere"
        return self.try_edits(choose.choice(AIMS[aim]), self.edits(aim, kind, choose), may_be_valid)

    def try_zeroing(self, aim, *commands):
        """Zeroes each of the pages in turn, and returns the exit statuses."""
        return {self.try_edits(command, [(page, bytes(PAGE))])
                for page in self.pages[aim] for command in commands}


def seeds_from_environment(default_count):
    """GCWHY_CORRUPTIONS is COUNT or FIRST:END."""
    return range(*map(int, os.environ.get("GCWHY_CORRUPTIONS", str(default_count)).split(":")))
