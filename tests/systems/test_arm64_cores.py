"""This machine's gcwhy reads cores from arm64 with --sysroot, and agrees with the runtimes."""

import json
import os
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

import support.gcwhy
import test_boehm_heap as boehm
import test_ruby_heap as ruby
from arm64 import DEBIAN_12, DEBIAN_13, GUEST_CACHE, require_tools
from support.builds import cached_build
from support.gcwhy import (DATABASE, GCWHY, ROOT, gcwhy, query, refusal, report, total,
                           values_by_name)
from support.heap_dump import HeapDump
from support.processes import facts_in, run
from support.stacks import expected_stack, program_frames
from test_leaks import assert_reachable_equals_gc_stat
from test_ruby_outside import without_owner
from test_snapshots import assert_exact_counters

MAKER = Path(__file__).with_name("arm64_scenes.py")
GUESTS = [DEBIAN_12, DEBIAN_13]

# For each way to plant a leak, the name of its holder.
LEAKS = {"table": r"Store field 0( \(store.ml:4\))?", "thread": r"Leaks.worker \(leaks.ml:\d+\)",
         "c_frame": "probe_hold_while", "callback": 'Callback.register "on_request"',
         "finaliser": r"Gc.finalise of closure .*"}
MODES = ("native", "stripped", "bytecode")

# A scene says how the core is made, the runtime, and the arguments of its command.
SCENES = {
    "leak": [f"crash-ocaml-{mode}-leaks-{way}" for mode in MODES for way in LEAKS]
    + ["gcore-ocaml-stripped-leaks-thread"],
    "leak5": [f"crash-ocaml-stripped-leaks5-{way}" for way in ("domain", "fiber")],
    "counters": [f"crash-ocaml-{mode}-counters-{place}" for mode in MODES[1:]
                 for place in ("runtime", "ocaml")] + ["crash-ocaml-stripped-counters-noalloc"],
    "nested": [f"crash-ocaml-{mode}-nested" for mode in MODES[1:]],
    "collecting": ["crash-ocaml-stripped-in_collection-fill_minor_heap"],
    "libgc": ["crash-libgc-shared"],
    "static_libgc": ["crash-libgc-static"],
    "ruby_leaks": ["crash-ruby-leaks"],
    "ruby_crash": ["segv-ruby-leaks"],
    "ruby_dump": ["crash-ruby-shop"],
    "ruby_stacks": ["crash-ruby-backtraces"],
    "tagged": ["crash-ruby-tagged"],
}


def has_domains(guest):
    return guest != DEBIAN_12


def compile_for_libgc(guest, directory):
    require_tools("aarch64-linux-gnu-gcc")
    libraries = guest.root / "usr/lib/aarch64-linux-gnu"
    for mode, flags in {"shared": [], "static": ["-static", "-s"]}.items():
        run("aarch64-linux-gnu-gcc", f"--sysroot={guest.root}", f"-B{libraries}", "-O2", "-g",
            "-mbranch-protection=standard", *flags, *boehm.LEAKS, "-lgc",
            "-o", directory / f"leaks-{mode}", cwd=ROOT / "tests/programs/boehm")


@pytest.fixture(scope="module", params=GUESTS, ids=str)
def guest(request):
    return request.param


@pytest.fixture(scope="module")
def sysroot(guest):
    """The guest's files, with the scenes in /srv. It is kept until a test program changes."""
    names = [name for kind, group in SCENES.items() for name in group
             if kind != "leak5" or has_domains(guest)]
    sources = {f"{path.parent.name}-{path.name}": path.read_bytes()
               for path in [MAKER, *sorted(ROOT.glob("tests/programs/*/*.*"))]}

    def make(place):
        (place / "root/srv").mkdir(parents=True, exist_ok=True)
        missing = [name for name in names if not (place / "root/srv" / name).exists()]
        if missing:
            compile_for_libgc(guest, place / "root/srv")
            result = guest.run("env", f"PYTHONPATH={ROOT}/tests/e2e", "GCWHY_TEST_TIMEOUT=900",
                               "python3", "-B", MAKER, *missing, directory=place / "root/srv")
            assert result.returncode == 0, result.stderr
        (place / f"root{GUEST_CACHE}").mkdir(parents=True)
        (place / f"root{GUEST_CACHE}/programs").symlink_to(guest.programs)
        for name in ("usr", "lib"):
            (place / "root" / name).symlink_to(guest.root / name)

    return cached_build(sources, [guest.root, names], make) / "root"


@pytest.fixture
def scene(request, guest, sysroot, tmp_path, monkeypatch):
    """Puts the scene's files into the working directory, and gives gcwhy its --sysroot."""
    place = sysroot / "srv" / request.param
    if "leaks5" in request.param and not has_domains(guest):
        pytest.skip("OCaml 4 has neither domains nor fibers")
    monkeypatch.chdir(tmp_path)
    for path in place.iterdir():
        os.symlink(path, path.name)
    Path("gcwhy").write_text(f'#!/bin/sh\nexec {shlex.quote(str(GCWHY))} "$@" '
                             f"--sysroot {shlex.quote(str(sysroot))}\n")
    Path("gcwhy").chmod(0o755)
    monkeypatch.setattr(support.gcwhy, "GCWHY", tmp_path / "gcwhy")
    output = Path("output").read_text()
    return SimpleNamespace(words=request.param.split("-"), output=output, facts=facts_in(output))


def scenes(*kinds):
    return pytest.mark.parametrize("scene", sum((SCENES[kind] for kind in kinds), []),
                                   indirect=True)


def largest_holder(guest, scene):
    gcwhy("export", "core", "-o", DATABASE)
    leak = scene.facts["first"]
    compiler = SimpleNamespace(ocaml=SimpleNamespace(has_domains=has_domains(guest)))
    assert_reachable_equals_gc_stat(compiler, leak, DATABASE)
    assert report("why", "core", leak["address"])["object"]["retained_size"] == leak["bytes"]
    assert report("verify", "core")["faults"] == []
    return report("top", "core")["holders"][0]


@scenes("leak")
def test_ocaml_leaks_and_reachable_bytes(guest, scene):
    holder = largest_holder(guest, scene)
    *_, mode, _, way = scene.words
    assert re.fullmatch(LEAKS[way], holder["name"])
    assert way != "table" or ("store.ml" in holder["name"]) == (mode != "bytecode")
    if way == "thread":
        assert holder["thread"] == scene.facts["holder"]["thread"]
        assert holder["name"].endswith(f":{scene.facts['holder']['line']})")


@scenes("leak5")
def test_ocaml_domains_and_fibers(guest, scene):
    wanted = "Leaks5.worker (" if scene.words[-1] == "domain" else "Store field 1 (store.ml:5)"
    assert largest_holder(guest, scene)["name"].startswith(wanted)


@scenes("counters")
def test_ocaml_counters(scene):
    stats = report("stats", "core")
    expected = dict(scene.facts["counters"])
    [minor_words] = [row for row in stats["counters"] if row["name"] == "minor_words"]
    if scene.words[-1] == "noalloc" and not minor_words["exact"]:
        del expected["minor_words"]
    assert_exact_counters(stats, expected)
    assert values_by_name(stats["settings"], scene.facts["settings"]) == scene.facts["settings"]
    [thread] = report("stack", "core")["threads"]
    assert program_frames(thread["frames"])[-1][0] == "Counters"


@scenes("nested")
def test_ocaml_stack(scene):
    [thread] = report("stack", "core")["threads"]
    assert program_frames(thread["frames"]) == expected_stack(scene.output)


@scenes("collecting")
def test_ocaml_collection_in_progress(scene):
    [collection] = report("stats", "core")["in_progress"]
    assert (collection["function"], collection["line"], collection["gc_phase"]) \
        == ("In_collection.fill_minor_heap", scene.facts["site"]["line"], "minor")


@scenes("libgc")
def test_libgc_marks_counters_and_leaks(scene):
    assert boehm.check_marks("core", scene.facts["marked"]), "the threads' free lists are marked"
    assert total(query("SELECT * FROM heap_by_space"), "garbage_count") <= boehm.STALE_WORDS
    stats = scene.facts["stats"]
    assert values_by_name(report("stats", "core")["counters"], stats) == stats
    boehm.check_leaks("core")


@scenes("static_libgc")
def test_a_stripped_static_libgc(scene):
    assert sorted(boehm.holders_in("core").values(), reverse=True)[:6] \
        == [40_000, 4001, 3000, 2001, 1000, 501]


@scenes("ruby_leaks")
def test_ruby_leaks(scene):
    holders = ruby.check_leaks("core")
    assert holders["Thread.current[:session]"]["thread"] == scene.facts["server"]["thread"]


@scenes("ruby_crash")
def test_ruby_in_its_crash_handler(scene):
    assert [row["name"] for row in report("top", "core")["holders"][:2]] \
        == ["Shop::CACHE", "$audit"]


@scenes("ruby_dump")
def test_ruby_heap_equals_the_dump(scene):
    gcwhy("export", "core", "-o", DATABASE)
    objects = {row["address"]: row for row in query("SELECT * FROM objects")}
    assert 0 <= len(objects) - scene.facts["census"]["objects"] <= ruby.ASKING
    dump = HeapDump("dump.json")
    for check in (ruby.check_classes, ruby.check_plain_objects, ruby.check_dominators):
        check(dump, objects)


@scenes("ruby_stacks")
def test_ruby_backtraces_and_counters(scene):
    ours = {str(each["thread"]): each["frames"] for each in report("stack", "core")["threads"]}
    expected = json.loads(Path("backtraces.json").read_text())
    assert expected
    for thread, trace in expected.items():
        assert [[without_owner(frame["function"]), frame["file"], frame["line"]]
                for frame in ours[thread]] == trace
    names = ["count", "minor_gc_count", "major_gc_count", "old_objects"]
    assert values_by_name(report("stats", "core")["counters"], names) \
        == {name: scene.facts["before"][name] for name in names}


@scenes("tagged")
def test_a_process_with_tagged_addresses_is_refused(scene):
    assert "tagged addresses" in refusal("top", "core")
