"""Includes run one way, as docs/architecture.md says."""

import re
from pathlib import PurePath

import pytest

from support.gcwhy import ROOT

pytestmark = pytest.mark.unsanitized
BASICS = {"error", "frame", "progress", "range", "scratch", "free_memory", "word"}

# A folder may include itself and the rows above it, but no other folder of its row.
LAYERS = [["basics"], ["core_reader/target"], ["core_reader"],
          ["core_reader/ocaml", "core_reader/ruby", "core_reader/boehm"],
          ["sql", "inspector/analysis", "inspector/recorder"],
          ["inspector/recorder/ocaml", "inspector/recorder/ruby", "inspector/recorder/boehm"],
          ["inspector/output", "inspector/process", "inspector/breakpoints"],
          ["inspector/exports"], ["inspector/commands"], ["inspector"], ["inspector/package"]]
LEVELS = {folder: level for level, row in enumerate(LAYERS) for folder in row}


def folder_of(path):
    if str(path.parent) == "core_reader" and path.stem in BASICS:
        return "basics"
    return str(path.parent).removesuffix("/native")


def includes():
    for top in "core_reader", "sql", "inspector":
        for source in (ROOT / top).rglob("*.[ch]"):
            for header in re.findall(r'^#include "(.*)"', source.read_text(), re.M):
                if (ROOT / header).exists():  # the others are generated
                    yield source.relative_to(ROOT), PurePath(header)


def test_no_folder_includes_a_higher_one_or_its_peer():
    pairs = {(folder_of(source), folder_of(header)) for source, header in includes()}
    assert len(pairs) > len(LEVELS)
    assert [(user, used) for user, used in pairs
            if user != used and LEVELS[user] <= LEVELS[used]] == []


def test_only_a_runtimes_own_files_know_it():
    for source, header in includes():
        if header.parent.name in ("ocaml", "ruby", "boehm"):
            assert header.parent.name in (source.parent.name, source.stem), source
