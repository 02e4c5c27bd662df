"""The source keeps to the layout in docs/architecture.md."""

import re
from pathlib import PurePath

import pytest

from support.gcwhy import ROOT

pytestmark = pytest.mark.unsanitized
RUNTIMES = ["ocaml", "ruby", "boehm"]

# A folder may include itself and the rows above it, but no other folder of its row.
LAYERS = [
    ["core_reader/base"],
    ["core_reader/arch"],
    ["core_reader/target"],
    ["core_reader/model"],
    ["core_reader/native"],
    ["core_reader/hosts"],
    [f"core_reader/{name}" for name in RUNTIMES],
    ["core_reader"],
    ["inspector/recorder/base"],
    ["inspector/recorder/arch", "inspector/recorder/ring"],
    ["inspector/recorder/tracking"],
    [f"inspector/recorder/tracking/{name}" for name in RUNTIMES],
    ["sql", "inspector/analysis", "inspector/recorder"],
    [f"inspector/recorder/{name}" for name in RUNTIMES],
    ["inspector/output", "inspector/process"],
    ["inspector/cli"],
    ["inspector/source"],
    ["inspector/reports"],
    ["inspector/findings", "inspector/budget", "inspector/tuning"],
    ["inspector/exports"],
    ["inspector/commands"],
    ["inspector/debugger", "inspector/package"],
]
LEVELS = {folder: level for level, row in enumerate(LAYERS) for folder in row}

# Names of registers, and what else only one processor has.
PROCESSOR_WORDS = re.compile(
    r"\b(r[abcd]x|r[sd]i|r[sbi]p|e[abcd]x|e[sd]i|r(8|9|1[0-5])|orig_rax|[fg]s_base|eflags"
    r"|user_regs_struct|modrm|cpuid|xsave|(r_)?x86_\w+|REG_R\w+|DWARF_R(\d+|[a-z]{2}))\b"
    r"|\bopcode\b.*0x|\b0x[0-9a-f]{2}, 0x[0-9a-f]{2}\b", re.I)

# A string that starts a statement or a clause. A message may quote a query further in.
SQL_TEXT = re.compile(
    r'"[ (]*(SELECT|WITH|FROM|WHERE|INSERT|REPLACE|UPDATE|DELETE|CREATE|DROP|PRAGMA|VACUUM'
    r'|BEGIN|COMMIT|ROLLBACK)\b')


def sources(*patterns):
    for top in "core_reader", "sql", "inspector", "gdb":
        for pattern in patterns:
            yield from (path.relative_to(ROOT) for path in (ROOT / top).rglob(pattern))


def folder_of(path):
    """A subfolder that has no row of its own, such as arch/x86_64, is part of its parent."""
    return next(str(folder) for folder in path.parents if str(folder) in LEVELS)


def includes():
    for source in sources("*.[ch]"):
        for header in re.findall(r'^#include "(.*)"', (ROOT / source).read_text(), re.M):
            if (ROOT / header).exists():  # the others are generated
                yield source, PurePath(header)


def test_no_folder_includes_a_higher_one_or_its_peer():
    pairs = {(folder_of(source), folder_of(header)) for source, header in includes()}
    assert len(pairs) > len(LEVELS)
    assert [(user, used) for user, used in pairs
            if user != used and LEVELS[user] <= LEVELS[used]] == []


def test_only_a_runtimes_own_files_know_it():
    for source, header in includes():
        if header.parent.name in RUNTIMES:
            assert header.parent.name in (source.parent.name, source.stem), source


def test_only_libgcs_reader_uses_the_hosts_and_only_through_their_interface():
    for source, header in includes():
        if header.parent.parent.name == "hosts":
            assert source.parent == header.parent or source.name == "host.c", source
        elif header.parent.name == "hosts":
            assert folder_of(source) in ("core_reader/hosts", "core_reader/boehm"), source


def test_only_arch_folders_know_a_processor():
    assert [f"{source}: {match[0]}" for source in sources("*.[ch]", "*.py")
            if "arch" not in source.parts
            for match in PROCESSOR_WORDS.finditer((ROOT / source).read_text())] == []


def test_commands_holds_one_file_for_each_command():
    files = {path.name: path.read_text() for path in (ROOT / "inspector" / "commands").iterdir()}
    assert [name for name, text in files.items()
            if f"const struct command {name.removesuffix('.c')}_command = " not in text] == []


def test_queries_live_in_the_sql_folder():
    found = {source for source in sources("*.[ch]") if SQL_TEXT.search((ROOT / source).read_text())}
    assert {source.parts[0] for source in found} == {"sql"}, found
