"""Damaged and hostile cores and databases, and disks that are full."""

import os
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.cores import E_MACHINE, PAGE, WORD, Core, evaluate, run_capped
from support.corruptions import Trials, seeds_from_environment
from support.gcwhy import GCWHY, SMALL_RING, gcwhy, refusal, report, under_run
from support.processes import Process, run
from support.subjects import Subject

pytestmark = pytest.mark.damaged_input
CONTROL_OR_INVALID = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
CHUNK_HEAD, CHUNK_SIZE, CHUNK_NEXT = 48, 16, 24  # of OCaml 4.13
RING_EVENT_COUNT, RING_PAUSE_NS = 128, 168  # in struct ring_header


def test_seeded_corruptions(subject, core):
    trials = Trials(core)
    statuses = [trials.try_seed(seed) for seed in seeds_from_environment(20)]
    print({status: statuses.count(status) for status in set(statuses)})
    assert set(statuses) != {0}


def test_a_zeroed_page_of_the_ring(subject, core):
    assert 3 in Trials(core).try_zeroing("ring", "sites", "pauses", "log")


def test_a_zeroed_page_of_static_data(subject, core):
    assert 3 in Trials(core).try_zeroing("static data", "heap")


@pytest.mark.slow
def test_a_zeroed_page_of_ocaml_5s_static_data(latest_ocaml):
    subject = Subject("OCaml", latest_ocaml)
    subject.deploy()
    with subject.start() as process:
        assert 3 in Trials(process.core()).try_zeroing("static data", "heap", "stats")


def test_verify_fails_without_ocamls_globals(ocaml_subject, core):
    zero_page(core, evaluate("(long)&camlDoomed", "app", core))
    assert_marked(core, "static data at app.* has been overwritten", "verify")


def test_a_zeroed_page_of_an_ocaml_array(ocaml_subject, core):
    [table, buckets] = [row["address"] for row in report(
        "sql", core, "SELECT address FROM objects ORDER BY retained_size DESC LIMIT 2")["rows"]]
    assert Core(core)[table + WORD] == buckets
    zero_page(core, buckets + PAGE)
    assert "overwritten with zeros" in run_capped("verify", core).stdout
    assert_marked(core, "heap is broken")


def test_a_zeroed_page_of_a_list_in_libgc(c_subject, core):
    edited = Core(core)
    cell = evaluate("*(long *)&kept", "app", core)
    for _ in range(1000):
        cell = edited[cell]
    zero_page(core, cell)
    assert "is all zeros" in run_capped("verify", core).stdout
    assert_marked(core, "heap is broken")


def test_a_zeroed_page_of_a_c_stack(c_subject, core):
    zero_page(core, evaluate("$sp", "app", core))
    assert_marked(core, "stack of thread .* is cut short", "stack")


def test_zeroed_constants_of_ruby(ruby_subject, core):
    extension_at, constants_at, items_at, item_size = 24, 24, 16, 16
    edited = Core(core)
    object_class = evaluate("*(long *)&rb_cObject", "app", core)
    table = edited[edited[object_class + extension_at] + constants_at]
    items = edited.offset_of(edited[table + items_at])
    edited.bytes[items:items + 64 * item_size] = bytes(64 * item_size)
    assert_marked(core, "some constants are missing")


def test_a_program_that_dropped_its_data_is_not_damaged(subject):
    with under_run(*subject.command("drops"), env=SMALL_RING) as process:
        before = report("heap", "-p", process.pid)["memory"]
        process.advance()
        core = process.core()
    assert report("heap", core)["memory"]["garbage_count"] - before["garbage_count"] >= 4900
    for command in "verify", "stats", "sites":
        gcwhy(command, core)


def test_a_ring_is_sound_at_each_step_of_recording_an_event(debian):
    """GDB takes a core whenever the recorder has changed one of the counts that are compared."""
    script = """
import gdb
[ring] = [int(line.split("-")[0], 16) for line in open(f"/proc/{gdb.selected_inferior().pid}/maps")
          if "gcwhy-ring" in line]
gdb.execute(f"watch *(long *){ring + %d}")
gdb.execute(f"watch *(long *){ring + %d}")
gdb.execute(f"shell echo > /proc/{gdb.selected_inferior().pid}/fd/0")
for step in range(%d):
    gdb.execute("continue")
    gdb.execute(f"gcore {step}.core")
"""
    steps = 3  # a collection's event, a pause's totals and the pause's event
    Path("steps.py").write_text(script % (RING_EVENT_COUNT, RING_PAUSE_NS, steps))
    with under_run(*Subject("OCaml", debian).command("collects"), env=SMALL_RING) as process:
        before = report("pauses", "-p", process.pid)["summary"]
        run("gdb", "-nx", "-batch", "--readnever", "-p", process.pid, "-x", "steps.py")
    summaries = [report("pauses", f"{step}.core")["summary"] for step in range(steps)]
    assert [each["pauses"] - before["pauses"] for each in summaries] == [0, 1, 1]
    assert {each["kept_pauses"] for each in summaries} == {before["kept_pauses"]}


def zero_page(core, address):
    edited = Core(core)
    offset = edited.offset_of(address - address % PAGE)
    edited.bytes[offset:offset + PAGE] = bytes(PAGE)


def assert_marked(core, cause, command="top"):
    result = run_capped(command, core)
    assert result.returncode != 0 and re.search(cause, result.stderr), result.stderr


def test_ocamls_lists_and_sizes(ocaml_subject, core):
    if ocaml_subject.installation.has_domains:
        pytest.skip("only OCaml 4 has chunks")
    edited = Core(core)
    chunk = evaluate("*(long *)&caml_heap_start", "app", core)
    edited[chunk - CHUNK_HEAD + CHUNK_NEXT] = chunk
    assert_marked(core, "cycle")
    edited[chunk - CHUNK_HEAD + CHUNK_NEXT] = 0
    edited[chunk - CHUNK_HEAD + CHUNK_SIZE] = 1 << 50
    assert_marked(core, "heap is incomplete")


def test_a_ruby_array_of_absurd_length_and_a_class_that_is_its_own_parent(ruby_subject, core):
    length_at, class_at, parent_at = 16, 8, 16
    edited = Core(core)
    [array] = [row["address"] for row in report("top", core)["objects"]
               if row["type"] == "Array" and row["retained_count"] == 5001]
    array_class = edited[array + class_at]
    edited[array_class + parent_at] = array_class
    run_capped("top", core)
    edited[array + length_at] = 1 << 45
    assert_marked(core, "fault|broken|cannot|missing")


def test_a_free_list_of_libgc_that_is_a_cycle(debian_libgc):
    with Process(debian_libgc.program("leaks.c", "oracle.c"), "broken") as process:
        core = process.core()
    freed = process.facts["freed"]["address"]
    Core(core)[freed] = freed
    run_capped("top", core)
    assert "on a free list twice" in run_capped("verify", core).stdout


def test_names_stay_text(subject):
    hostile = b"\x1b[31m'\"\x07\xff"
    subject.deploy()
    os.rename("app", hostile)
    script = r'eval("def f = (puts %(ready #{$$}); $stdout.flush; gets)", nil, "\e[31m\xff".b); f'
    arguments = ["-e", script] * (subject.language == "Ruby")
    with Process(os.fsdecode(b"./" + hostile), *arguments) as process:
        core = process.core()
    for command in "stats", "stack", "top", "heap":
        result = gcwhy(command, core)
        assert r"\x1b[31m" in result.stdout and not CONTROL_OR_INVALID.search(result.stdout)
    assert report("stats", core)["processes"][0]["command"].startswith("./\x1b[31m'\"\x07\ufffd")
    os.unlink(hostile)
    assert not CONTROL_OR_INVALID.search(refusal("top", core))


@pytest.mark.parametrize("machine, name", [(21, "PowerPC"), (243, "RISC-V")])
def test_another_architecture_is_named(c_subject, core, machine, name):
    Core(core).pack("H", E_MACHINE, machine)
    assert name in refusal("top", core)


def test_a_damaged_database(c_subject, core):
    gcwhy("export", core, "-o", "whole.db")
    content = Path("whole.db").read_bytes()
    Path("cut.db").write_bytes(content[:len(content) // 2])
    assert re.search("(?s)cut.db.*damaged.*\n.", refusal("top", "cut.db"))
    Path("other.db").write_bytes(content)
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("DROP TABLE snapshots")
    assert re.search("(?s)other.db.*damaged.*\n.", refusal("top", "other.db"))
    choose = random.Random(1)
    for command in ["top", "heap", "sites", "stats", "pauses", "log"] * 3:
        damaged = bytearray(content)
        for at in choose.sample([i for i, byte in enumerate(content) if byte], 10):
            damaged[at] = choose.randrange(256)
        Path("damaged.db").write_bytes(damaged)
        run_capped(command, "damaged.db")


def test_the_output_is_never_the_input(c_subject, core):
    before = core.read_bytes()
    os.link(core, "twin")
    for output in core, "twin", "app":
        assert "Give another name" in refusal("export", core, "-o", output)
    with open(core) as file:
        refusal("export", "-", "-o", core, input=None, stdin=file)
    assert core.read_bytes() == before


def test_a_full_disk(subject, core):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user cannot make namespaces")
    os.mkdir("disk")
    script = 'mount -t tmpfs -o size=64k none disk && { "$@"; echo $?; ls disk; }'
    result = run(*unshare, "sh", "-c", script, "-", GCWHY, "export", core, "-o", "disk/heap.db")
    assert result.stdout == "1\n" and re.search("(?s)heap.db.*full.*\n.", result.stderr)
    result = run("sh", "-c", '"$@" > /dev/full', "-", GCWHY, "top", core, status=1)
    assert "No space left" in result.stderr
