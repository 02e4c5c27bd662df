"""Who owns malloc's blocks, against what malloc itself counted when they were made or freed."""

import json
from pathlib import Path

import pytest

from support.gcwhy import GCWHY, gcwhy, gdb, refusal, report
from support.processes import Process, run
from support.ruby import SOURCES
from support.services import JEMALLOC

LEAKED = "(probably leaked in C)"
ROWS = {"singly": "$singly", "doubly": "$doubly", "leak": LEAKED,
        "cache": "global_cache in c_structures.so"}


def start(ruby, *launcher, **options):
    run("cc", "-O2", "-shared", "-fPIC", SOURCES / "c_structures.c", "-o", "c_structures.so")
    return Process(*launcher, *ruby.command("c_structures", options=["--disable-gems"]), **options)


def holders_in(answer):
    return {row["name"]: row for row in answer["holders"]}


def assert_each_has_its_blocks(answer, facts, rel=0.02):
    holders = holders_in(answer)
    for name, holder in ROWS.items():
        assert holders[holder]["retained_external_size"] \
            == pytest.approx(facts[name]["bytes"], rel=rel), name
        assert holders[holder]["external_is_estimate"]
    assert holders["$bystanders"]["retained_external_size"] < 1000


def test_each_structure_goes_to_its_owner_and_none_to_a_bystander(ruby):
    with start(ruby) as process:
        assert_each_has_its_blocks(report("top", "-p", process.pid, "--limit", 0), process.facts)


def test_every_source_and_report_has_the_same_owners(debian_ruby, take_core):
    with start(debian_ruby) as process:
        gcwhy("export", "-p", process.pid, "-o", "before.db")
        process.advance()
        core = take_core(process)
    for source in core, "before.db":
        assert_each_has_its_blocks(report("top", source, "--limit", 0), process.facts)
    diff = report("diff", "before.db", core)
    assert diff["holders"][0]["name"] == "$later" and diff["grown"]["part"] == "external"
    assert diff["holders"][0]["size_change"] \
        == pytest.approx(process.facts["later"]["bytes"], rel=0.02)
    assert "and outside the heap ~" in gcwhy("why", "before.db", "$singly").stdout
    assert "blocks from malloc" in refusal("why", "before.db", LEAKED)
    gcwhy("export", "before.db", "-o", "page.html")
    assert LEAKED in Path("page.html").read_text()


@pytest.mark.unsanitized
def test_gdb_finds_the_same_owners(debian_ruby):
    with start(debian_ruby) as process:
        [top] = gdb(["gc-top --json --limit 0"], "-p", process.pid)
    assert_each_has_its_blocks(json.loads(top), process.facts)


def test_jemallocs_blocks_have_owners_too(debian_ruby):
    with start(debian_ruby) as process:
        facts = process.facts
    with start(debian_ruby, env=JEMALLOC) as process:
        assert_each_has_its_blocks(report("top", "-p", process.pid, "--limit", 0), facts, rel=0.15)


def test_unclosed_zlib_streams_are_first_and_have_their_line(debian_ruby):
    script = """require "zlib"
                TABLE = Array.new(20_000) { |n| "row #{n}" * 10 }
                STREAMS = Array.new(200) { Zlib::Deflate.new.tap { _1.deflate("x", Zlib::FINISH) } }
                GC.start; Probe.ready"""
    with Process(GCWHY, "run", "--allocations", "--", *debian_ruby.evaluate(script)) as process:
        top = report("top", "-p", process.pid)
    first = top["holders"][0]
    assert first["name"] == "STREAMS" and first["allocated_at"][0]["line"] == 3
    # zconf.h: deflate needs 256 KiB with the default settings, and a few KiB for small objects.
    assert first["retained_external_size"] == pytest.approx(200 * (256 << 10), rel=0.05)
    assert (top["dominant"]["part"], top["dominant"]["type"]) == ("c_memory", "Zlib::Deflate")


def test_an_ocaml_custom_block_owns_its_tree(compiler):
    with Process(*compiler.command("c_trees")) as process:
        first = report("top", "-p", process.pid)["holders"][0]
        process.advance()
    assert first["retained_count"] == 1 + 2 * 20 and first["external_is_estimate"]
    assert first["retained_external_size"] \
        == pytest.approx(process.facts["trees"]["bytes"], rel=0.25)
