"""A core that lacks memory, or was taken at a bad moment, is read right or marked."""

import json
import os
import random
import re
import resource
from pathlib import Path

import pytest

from support.boehm import STATIC_LIBGC
from support.cores import core_at_next_stop
from support.gcwhy import gcwhy, report, scalar
from support.ocaml import OCAML_4_13, OCAML_5_3, Compiler
from support.processes import Process
from support.ruby import RUBY_3_4
from support.subjects import Subject, answers, assert_marked, assert_right_or_marked


@pytest.mark.damaged_input
def test_cut_at_any_offset(subject, take_core):
    subject.deploy()
    with subject.start() as process:
        core = take_core(process)
    expected = answers(core)
    size = core.stat().st_size
    cuts = [size - 5000, *random.Random(1).sample(range(size), 4), 5000, 100, 10]
    for cut in sorted(cuts, reverse=True):
        os.truncate(core, cut)
        amount = r": the last [\d.]+\s\w+ of [\d.]+\s.iB" if cut >= 5000 + 4096 else ""
        assert_right_or_marked(expected, f"is cut short{amount}", core)


def test_what_a_cut_core_has_is_reported_and_its_export_stays_marked(subject, kernel_cores):
    subject.deploy()
    with subject.start() as process:
        core = process.crash()
    expected = answers(core)
    os.truncate(core, core.stat().st_size - 5000)
    assert report("sites", core, status=3)["sites"] == expected["sites"]
    subject.assert_finds_kept(report("top", core, status=3), process.facts)
    gcwhy("export", core, "-o", "cut.db", status=3)
    assert scalar("SELECT complete FROM snapshots", database="cut.db") == 0
    assert set(assert_right_or_marked(expected, "cut short", "cut.db").values()) == {3}


@pytest.mark.parametrize("bits, statuses", [
    ("0x32", {}),
    ("0x31", {"top": 0, "sites": 1}),
    ("0x23", {"top": 3, "sites": 3}),
    ("0x3f", {"top": 0, "sites": 0, "stats": 0}),
], ids=["no private memory", "no shared memory", "no first pages", "with files"])
def test_a_filter(subject, take_core, bits, statuses):
    subject.deploy()
    with subject.start() as process:
        expected = answers("-p", process.pid)
        Path(f"/proc/{process.pid}/coredump_filter").write_text(bits)
        core = take_core(process)
    found = assert_right_or_marked(expected, "coredump_filter", core)
    assert take_core == Process.gcore or statuses.items() <= found.items()


def assert_kept_or_marked(subject, core, facts):
    result = gcwhy("top", core, "--json", "--limit", 0, status=None)
    if result.returncode == 0:
        subject.assert_finds_kept(json.loads(result.stdout), facts)
    else:
        assert_marked(result, "collect|compact|mov")
    return result.returncode


OCAML_4, OCAML_5 = (Subject("OCaml", Compiler(each, "native")) for each in (OCAML_4_13, OCAML_5_3))
RUBY, LIBGC = Subject("Ruby", RUBY_3_4), Subject("libgc", STATIC_LIBGC)  # they have symbols
MOMENTS = [
    (OCAML_4, "minor", "caml_alloc_shr_for_minor_gc", 3), (OCAML_4, "major", "caml_darken", 0),
    (OCAML_4, "major", "bf_merge_block", 0), (OCAML_4, "compaction", "caml_invert_root", 1),
    (OCAML_5, "minor", "oldify_one", 3), (OCAML_5, "major", "caml_darken", 0),
    (OCAML_5, "major", "pool_sweep", 0), (OCAML_5, "compaction", "compact_update_block", 1),
    (RUBY, "minor", "rb_gc_mark_children", 0), (RUBY, "minor", "rb_gc_obj_free", 0),
    (RUBY, "compaction", "rb_gc_update_object_references", 1),
    (LIBGC, "marking", "GC_mark_from", 0), (LIBGC, "sweeping", "GC_reclaim_block", 0),
]


@pytest.mark.parametrize("chosen, phase, function, status", MOMENTS, indirect=["chosen"], ids=str)
def test_in_the_middle_of_a_collection(chosen, phase, function, status):
    with Process(*chosen.command("collects"), env={"GC_MARKERS": "1"}) as process:
        core, output = core_at_next_stop(process, f"break {function}", "ignore 1 10")
    assert "Breakpoint 1, " in output
    [collection] = report("stats", core, status=None)["in_progress"]
    assert collection["gc_phase"] == phase
    assert assert_kept_or_marked(chosen, core, process.facts) == status


def test_an_abort_for_lack_of_memory(subject):
    with Process(*subject.command("exhausts_memory")) as process:
        size = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0]) * 4096
        resource.prlimit(process.pid, resource.RLIMIT_AS, (size + (16 << 20),) * 2)
        core, output = core_at_next_stop(process)
    assert "SIGABRT" in output
    assert_kept_or_marked(subject, core, process.facts)
    answer = report("top", core, status=None)
    subject.assert_finds_kept(answer, process.facts)
    [largest, *_] = answer["holders"]
    assert re.search("hoard|Doomed field 1", largest["name"]), largest


def test_a_stack_overflow(subject):
    if subject.language == "OCaml" and subject.installation.has_domains:
        pytest.skip("OCaml 5 raises Stack_overflow without a signal")

    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    with Process(*subject.command("overflows_stack"), preexec_fn=limit_stack) as process:
        core, output = core_at_next_stop(process)
    assert "SIGSEGV" in output
    assert "descend" in gcwhy("stack", core, status=None).stdout
    subject.assert_finds_kept(report("top", core, "--limit", 0, status=None), process.facts)
