"""Runs the manual's commands and queries, and follows its links."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, ROOT, gcwhy, report
from support.manual import PAGES, blocks, masked, transcript
from support.processes import Process, run

pytestmark = pytest.mark.unsanitized


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)],
                                   ids=lambda page: page.name)


@pytest.fixture
def examples(debian, debian_ruby, debian_libgc, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{GCWHY.parent}:/usr/bin:/bin")


@pages_with("console")
def test_transcripts(page, examples, tool, request):
    """What is shown is printed, in that order, but for its figures."""
    if "ulimit -c" in "".join(blocks(page, "console")):
        request.getfixturevalue("kernel_cores")
    for command, shown in transcript(page):
        if command.startswith("go "):
            tool("go")
        output = run("bash", "-o", "pipefail", "-c", f"exec 2>&1; {command}").stdout
        printed = iter(map(masked, output.splitlines()))
        for line in shown:
            assert masked(line) in printed, f"{command} does not print\n{line}\nbut\n{output}"


def test_the_split_is_as_wasteful_as_the_manual_says(examples):
    run("ocamlopt", "-g", "words.ml", "-o", "words")
    gcwhy("record", "--", "./words")
    site = report("sites", DATABASE)["sites"][0]
    assert "String.sub text (i + 1)" in Path("words.ml").read_text().splitlines()[site["line"] - 1]
    output = gcwhy("gdb", "-batch", "-ex", "gc-measure Words.split", "-ex", "run", "words").stdout
    lengths = [len(f"word{i % 900} ") for i in range(20_000)]
    copied = sum(i * length for i, length in enumerate(lengths))
    assert copied < int(re.search(r"split: (\d+) bytes", output)[1]) < copied * 1.01


@pages_with("sql")
def test_queries(page, debian):
    gcwhy("record", "--", debian.program("report"))
    for statement in "".join(blocks(page, "sql")).split(";")[:-1]:
        assert report("sql", DATABASE, "-f-", input=statement)["rows"]
        assert run("sqlite3", DATABASE, input=statement + ";").stdout


def loose_commands():
    """Those outside the transcripts. A synopsis has words in capitals or brackets."""
    for page in PAGES:
        lines = "".join(blocks(page, "sh")).splitlines()
        lines += re.findall(r"^    (gcwhy .*)|`(gcwhy \w+ [^`]*(?:core|db|\d)\b[^`]*)`",
                            page.read_text(), re.M)
        for line in map("".join, lines):
            words = shlex.split(line.split("| ")[-1], comments=True)
            if words[:1] == ["gcwhy"] and not any(re.match(r"\[|[A-Z]+$", each) for each in words):
                yield words[1:]


def test_loose_commands(debian, debian_ruby):
    commands = list(loose_commands())
    assert len(commands) > 20
    Path("script.sql").write_text("SELECT 1")
    with Process(*debian_ruby.command("dumped", options=["--disable-gems"])):
        pass
    program = debian.program("leaks")
    with Process(GCWHY, "run", "--allocations=64K", "--", program, "table") as process:
        os.rename(process.gcore(), "core")
        for database in DATABASE, "heap.db", DATABASE:
            gcwhy("export", "core", "--append", "-o", database)
        stand_ins = {r"41\d\d|\$pid": str(process.pid), r"/var/lib/.*|-": "core",
                     r"(before|after)\.db": DATABASE,
                     r"(heap|later)\.json(\.gz)?": "dump.json",
                     r"0x\w+": str(report("top", "core")["objects"][0]["address"])}
        for words in commands:
            for pattern, stand_in in stand_ins.items():
                words = [stand_in if re.fullmatch(pattern, word) else word for word in words]
            if words[0] == "gdb":
                gcwhy("gdb", "-batch", "-ex", "gc-stats", program, "core")
            elif words[0] in ("record", "run", "tune"):  # options before --help are checked
                end = words.index("--") if "--" in words else len(words)
                assert "Usage:" in gcwhy(*words[:end], "--help").stdout
            elif words[0] == "check":
                assert gcwhy(*words, status=None).returncode in (0, 3, 4)
            else:
                gcwhy(*words)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_and_paths_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, anchor)
        for path in re.findall(r"`((?:core_reader|inspector|sql|tests)/[^`]*)`", page.read_text()):
            assert (ROOT / path).exists(), page
    assert [page for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for name in re.findall(r"^  ([a-z]+) +[A-Z]", gcwhy("help").stdout, re.M):
        options = set(re.findall(r"^  (--[a-z-]+)", gcwhy("help", name).stdout, re.M))
        assert [option for option in options if option not in manual] == []
