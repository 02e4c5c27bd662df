"""Damaged and hostile cores and databases, and disks that are full."""

import os
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.cores import E_MACHINE, Core, evaluate, run_capped, seeds_from_environment
from support.cores import try_corruptions
from support.gcwhy import GCWHY, gcwhy, refusal, report
from support.processes import Process, run

pytestmark = pytest.mark.damaged_input
CONTROL_OR_INVALID = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
CHUNK_HEAD, CHUNK_SIZE, CHUNK_NEXT = 48, 16, 24  # of OCaml 4.13


def test_seeded_corruptions(subject, core):
    statuses = try_corruptions(core, seeds_from_environment(24))
    print({status: statuses.count(status) for status in set(statuses)})
    assert set(statuses) != {0}


def assert_marked(core, cause):
    result = run_capped("top", core)
    assert result.returncode != 0 and re.search(cause, result.stderr), result.stderr


def test_ocamls_lists_and_sizes(ocaml_subject, core):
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


@pytest.mark.parametrize("machine, name", [(183, "AArch64"), (243, "RISC-V")])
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
