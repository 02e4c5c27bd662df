"""Ruby's heap from a core, against the runtime's own account of it."""

import json
import os
import shutil
import signal
from collections import Counter, defaultdict
from subprocess import DEVNULL

import pytest

from support.asciidoctor import load_options, write_document
from support.gcwhy import DATABASE, census, gcwhy, query, refusal, report
from support.heap_dump import HeapDump
from support.processes import Process, kernel_writes_cores, run
from support.ruby import SOURCES

PLAIN_TYPES = ("OBJECT", "ARRAY", "HASH", "STRUCT", "STRING")
SECTIONS = int(os.environ.get("GCWHY_SECTIONS", 100))  # of the document for asciidoctor
SNAPSHOTS = int(os.environ.get("GCWHY_SNAPSHOTS", 4))
ASKING = 100  # objects that counting and saying so allocate

# A leak's class: how many there are, their holder's kind and name, and a label on the way to them.
LEAKS = {
    "ConstantLeak": (20_000, "constant", "Shop::CACHE", '["secret key"]'),
    "GlobalLeak": (19_000, "global", "$audit", "[7]"),
    "ClassVariableLeak": (18_000, "class variable", "@@receipts of Shop::Till", "[:open]"),
    "ClosureLeak": (17_000, "closure", "seen in Shop::Till#watch (leaks.rb:23)", "seen"),
    "ThreadLocalLeak": (16_000, "thread local", "Thread.current[:session]", None),
    "FiberLeak": (14_000, "fiber", "rows in Shop::Till#export (leaks.rb:28)",
                  "rows in Shop::Till#export"),
    "GenericLeak": (13_000, "constant", "Shop::TAG", "@attached"),
    "LocalLeak": (12_000, "stack", "batch in Shop::Till#serve (leaks.rb:39)", None),
    "MainLeak": (11_000, "instance variable", "@scratch of main", "@scratch"),
    "QueuedLeak": (10_000, "global", "$jobs", "[0]"),
}


def export_with_dump(command):
    with Process(*command) as process:
        gcwhy("export", process.core(), "-o", DATABASE)
    objects = {row["address"]: row for row in query("SELECT * FROM objects")}
    assert 0 <= len(objects) - process.facts["census"]["objects"] <= ASKING
    return HeapDump("dump.json"), objects


def check_classes(dump, objects):
    names = {address: dump.class_name(address) for address in dump.objects}
    named = [address for address, name in names.items() if name]
    assert len(named) > len(names) / 2
    assert (Counter(objects[address]["type"] for address in named)
            == Counter(names[address] for address in named))


def check_plain_objects(dump, objects):
    refs = defaultdict(set)
    for ref in query("SELECT src, dst FROM refs WHERE exact"):
        refs[ref["src"]].add(ref["dst"])
    for address, record in dump.objects.items():
        if record["type"] in PLAIN_TYPES:
            ours = objects[address]
            assert refs[address] - {int(record.get("class", "0"), 16)} == dump.references(address)
            assert ours["size"] + ours["external_size"] == record["memsize"], record


def check_dominators(dump, objects):
    expected = dump.dominators
    found = [address for address in expected if objects[address]["reachable"]]
    same = [address for address in found if objects[address]["dominator"] == expected[address]]
    print(f"{len(expected)} objects: {len(found) / len(expected):.2%} found, "
          f"{len(same) / len(expected):.2%} with the same dominator")
    assert len(found) >= 0.99 * len(expected)
    assert len(same) >= 0.95 * len(expected)


def check_against_dump(command):
    dump, objects = export_with_dump(command)
    check_classes(dump, objects)
    check_plain_objects(dump, objects)
    check_dominators(dump, objects)


@pytest.mark.portable
def test_a_compacted_heap_of_every_kind_equals_the_dump(ruby):
    options = ["--yjit"] if ruby.has_yjit else []
    check_against_dump(ruby.command("shop", "dump.json", "--compact", options=options))


@pytest.mark.unsanitized
def test_the_heap_of_asciidoctor_equals_the_dump(ruby):
    check_against_dump(ruby.command("converted", "dump.json", write_document(SECTIONS),
                                    options=load_options()))


def paths_to_leaks(source):
    paths = report("why", source, "--type", "*Leak", "--limit", "0")["paths"]
    return {path["steps"][-1]["type"]: path for path in paths}


def labels_on(path):
    return [step["label"] for step in path["steps"]]


def check_leaks(source, strings=True):
    holders = {row["name"]: row for row in report("top", source, "--limit", "14")["holders"]}
    paths = paths_to_leaks(source)
    for type_name, (count, kind, name, label) in LEAKS.items():
        assert holders[name]["kind"] == kind
        assert count <= holders[name]["retained_count"] <= count + 10
        path = paths[type_name]
        assert path["count"] == count
        if kind not in ("closure", "fiber", "instance variable"):
            assert path["root"]["name"] == name
        is_left_out = not strings and label in ('["secret key"]', "[7]")
        assert ("[?]" if is_left_out else label) in labels_on(path)
        assert all(step["exact"] for step in path["steps"])
    assert "[:pool]" in labels_on(paths["ThreadVariableLeak"])
    return holders


@pytest.mark.portable
def test_top_and_why_name_each_leak(ruby):
    with Process(*ruby.command("leaks")) as process:
        core = process.core()
    holders = check_leaks(core)
    assert holders["Thread.current[:session]"]["thread"] == process.facts["server"]["thread"]
    removed = census(core)["RemovedLeak"]
    assert removed["garbage_count"] + removed["uncertain_count"] == 500


def test_a_live_process_a_core_and_their_exports_agree(debian_ruby):
    with Process(*debian_ruby.command("leaks")) as process:
        live = check_leaks(f"-p{process.pid}")
        core = process.core()
    gcwhy("export", core, "-o", DATABASE)
    assert check_leaks(DATABASE, strings=False) == check_leaks(core) == live


def test_the_core_of_a_crash_that_ruby_reported_names_the_leaks(ruby):
    if not kernel_writes_cores():
        pytest.skip("core_pattern or the core size limit keeps the kernel's cores from us")
    with Process(*ruby.command("leaks"), stderr=DEVNULL) as process:
        core = process.crash(signal.SIGABRT)
    assert [row["name"] for row in report("top", core)["holders"][:2]] == ["Shop::CACHE", "$audit"]


def test_unswept_objects_are_garbage(ruby):
    with Process(*ruby.command("unswept")) as process:
        core = process.core()
    assert process.facts["heap"]["is_sweeping"]
    types = census(core)
    assert (types["Kept"]["count"], types["Kept"]["garbage_count"]) == (30_000, 0)
    assert types["Dead"]["count"] == 0 and types["Dead"]["garbage_count"] > 50_000
    assert report("verify", core)["faults"] == []


def test_a_busy_heap_is_read_right_or_marked(ruby):
    whole = 0
    with Process(*ruby.command("busy", options=["--yjit"] if ruby.has_yjit else [])) as process:
        for _ in range(SNAPSHOTS):
            result = gcwhy("heap", "-p", process.pid, "--json", status=None)
            [kept] = [row for row in json.loads(result.stdout)["types"] if row["type"] == "Kept"]
            assert result.returncode in (0, 3), result.stderr
            assert (kept["count"], kept["uncertain_count"]) == (20_000, 0)
            whole += result.returncode == 0
            print(result.stderr, end="")
    print(f"{whole} of {SNAPSHOTS} were whole")
    assert whole >= SNAPSHOTS / 2


def test_what_only_c_memory_holds_is_marked_as_a_guess(ruby):
    script = """require 'strscan'
                class Text < String; end
                Thread.new { $scanner = StringScanner.new(Text.new('text')); nil }.join
                GC.start
                Probe.ready"""
    with Process(*ruby.evaluate(script)) as process:
        core = process.core()
    [path] = report("why", core, "--type", "Text")["paths"]
    assert path["root"]["name"] == "$scanner"
    assert [step["exact"] for step in path["steps"]] == [1, 0]
    assert "(may not be a pointer)" in gcwhy("why", core, "--type", "Text").stdout
    assert census(core)["Text"]["uncertain_count"] == 1


def test_long_lists_in_c_memory_are_no_garbage(ruby):
    script = """Warning[:experimental] = false
                class Hooked; end
                class Message; end
                def hook(kept) = TracePoint.new(:class) { kept }.enable
                200.times { hook(Hooked.new) }
                200.times { Ractor.main.send(Message.new) }
                GC.start
                Probe.ready"""
    with Process(*ruby.evaluate(script)) as process:
        types = census("-p", process.pid)
    assert types["Hooked"]["count"] == 200
    assert types["Message"]["count"] >= 200  # an original may linger beside its copy


@pytest.mark.portable
def test_a_c_array_with_a_mapping_of_its_own_is_scanned(ruby):
    script = """Warning[:experimental] = false
                class Message; end
                20_000.times { Ractor.main.send(Message.new) }
                GC.start
                Probe.ready"""
    with Process(*ruby.evaluate(script), env={"MALLOC_MMAP_THRESHOLD_": "131072"}) as process:
        assert census("-p", process.pid)["Message"]["count"] >= 20_000


def test_garbage_takes_no_c_memory_from_a_living_owner(debian_ruby):
    run("cc", "-shared", "-fPIC", SOURCES / "shared_list.c", "-o", "shared_list.so")
    script = """require './shared_list'
                class Listed; end
                GC.disable
                Thread.new do
                  500.times { push Listed.new }
                  $handle = Array.new(101) { new_handle }[50]
                  nil
                end.join
                Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        assert census("-p", process.pid)["Listed"]["count"] == 500


def test_show_prints_as_inspect_does(ruby):
    with Process(*ruby.command("values"), env={"LANG": "C.UTF-8"}) as process:
        core = process.core()
    lines = [line.split(" ", 2) for line in process.output.splitlines() if line.startswith("value")]
    assert len(lines) == 6
    for _, address, text in lines:
        assert report("show", core, address, "--limit", "20")["value"]["text"] == text
    [value, *_] = gcwhy("show", core, lines[0][1], "--limit", "2").stdout.splitlines()
    assert value == "[nil, true, ... (9 more)]"
    assert "there is no object at 0x1000" in refusal("show", core, "0x1000")


@pytest.mark.portable
def test_a_stripped_libruby_gives_the_same_answers(ruby, directory):
    if "[libruby" not in run("readelf", "--dynamic", ruby.executable).stdout:
        pytest.skip("this Ruby is linked with a static libruby")
    [library] = {path.resolve() for path in ruby.prefix.glob("lib/**/libruby*.so.[34].[0-9]")}
    stripped = directory / "stripped"
    stripped.mkdir()
    shutil.copy(library, stripped / "libruby.so")
    run("strip", stripped / "libruby.so")
    # A relocatable Ruby finds its standard library beside libruby, and this program needs none.
    with Process(*ruby.command("leaks", options=["--disable-gems"]),
                 env={"LD_PRELOAD": str(stripped / "libruby.so")}) as process:
        names = [row["name"] for row in report("top", "-p", process.pid)["holders"]]
    assert names[:2] == ["Shop::CACHE", "$audit"]


def test_what_keeps_finished_threads_holds_their_locals(ruby):
    with Process(*ruby.command("leftovers")) as process:
        holders = {row["name"]: row for row in report("top", "-p", process.pid)["holders"]}
    assert not [name for name in holders if "Thread.current[" in name]
    for name in ("THREADS", "FIBERS"):
        assert holders[name]["retained_external_size"] >= process.facts["locals"]["bytes"]
    assert holders["the symbol table"]["retained_count"] >= process.facts["symbols"]["count"]
