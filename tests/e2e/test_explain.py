"""Each program has one planted trouble, which must be the first finding of explain."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.asciidoctor import asciidoctor_command
from support.gcwhy import DATABASE, GCWHY, gcwhy, gdb, query, record, report, scalar, under_run
from support.processes import Process, facts_in, run

DEFAULTS = {"OCAMLRUNPARAM": ""}


def findings(*source, **options):
    return report("explain", *source, **options)["findings"]


def without_waiting(found):
    """That finding is true whenever other tests keep the machine busy."""
    return [each for each in found if each["rule"] != "waiting"]


def first_of_recording():
    return without_waiting(findings(DATABASE))[0]


def text_of(finding):
    return " ".join([finding["diagnosis"], *finding["evidence"], finding["next_step"]])


def first_of_running(*command, options=(), env=None):
    """Also runs the command that each finding offers."""
    with Process(GCWHY, "run", *options, "--", *command, env=env) as process:
        found = findings("-p", process.pid)
        for finding in found:
            if finding["command"]:
                gcwhy(*shlex.split(finding["command"])[1:])
    assert [each["cost"] for each in found] == sorted((each["cost"] for each in found),
                                                      reverse=True)
    return without_waiting(found)[0]


def assert_says(finding, rule, *patterns):
    assert finding["rule"] == rule, finding
    assert [each for each in patterns if not re.search(each, text_of(finding))] == [], finding


def suggestion(finding):
    assert finding["setting"]["tried"] == 0
    return finding["setting"]["environment"]


def test_a_holder_has_its_path_its_contents_and_its_line(ruby):
    Path("leak.rb").write_text("""class Audit
          def initialize = (@recent = []; @seen = {})
          def note(n) = @seen[n] = "x" * 10_000
        end
        LOG = Audit.new; 3000.times { LOG.note(_1) }; Probe.ready""")
    finding = first_of_running(*ruby.evaluate("load 'leak.rb'"), options=["--allocations"])
    assert_says(finding, "holder", "kept alive by `LOG`", "LOG: Audit -> @seen: Hash",
                "3000 objects of the type String", r"allocated at Audit#note \(leak.rb:3\)")


def test_blocks_that_pile_up_are_named_by_their_line(ruby):
    Path("leak.rb").write_text("""HANDLERS = []
        def serve
          page = "x" * 10_000
          HANDLERS << proc { page }
        end
        3000.times { serve }; Probe.fact "block", "line", HANDLERS[0].source_location[1]
        Probe.ready""")
    with Process(*ruby.evaluate("load 'leak.rb'")) as process:
        finding = findings("-p", process.pid)[0]
    assert_says(finding, "holder", "Path to one of its objects: HANDLERS",
                rf"\(block at leak.rb:{process.facts['block']['line']}\)")


def test_c_memory_is_charged_to_the_holder_of_its_objects(debian_ruby):
    script = """require "zlib"; PACKERS = Array.new(150) { Zlib::Deflate.new.tap { _1 << "x" } }
                Probe.ready"""
    assert_says(first_of_running(*debian_ruby.evaluate(script)), "holder", "`PACKERS`",
                "150 objects of the type Zlib::Deflate.* C memory", "Close or free")


def test_names_of_methods_that_are_made_at_run_time(ruby):
    script = """kind = Class.new
                30_000.times { kind.alias_method("a#{_1}", :to_s); kind.remove_method("a#{_1}") }
                Probe.ready"""
    assert_says(first_of_running(*ruby.evaluate(script)), "holder", "symbol table", "never freed")


def test_what_keeps_growing_comes_before_what_is_larger_and_steady(debian_ruby):
    script = """TABLE = Array.new(3000) { "x" * 10_000 }; $queue = []
                loop { 200.times { $queue << "y" * 10_000 }; Probe.ready }"""
    with Process(*debian_ruby.evaluate(script)) as process:
        for _ in range(3):
            gcwhy("export", "-p", process.pid, "--append", "-o", DATABASE)
            process.advance()
    growing, steady = without_waiting(findings(DATABASE))
    assert_says(growing, "growth", r"`\$queue` holds keeps growing, from 1\.9\d MiB to 5\.7\d MiB")
    assert_says(steady, "holder", "`TABLE`", "without steady growth")
    gcwhy(*shlex.split(growing["command"])[1:])


def test_what_only_the_last_snapshot_has_is_not_steady_growth(debian_ruby):
    script = '2.times { Probe.ready }; $request = "x" * 3_000_000; Probe.ready'
    with Process(*debian_ruby.evaluate(script)) as process:
        for is_last in False, False, True:
            gcwhy("export", "-p", process.pid, "--append", "-o", DATABASE)
            if not is_last:
                process.advance()
    assert findings(DATABASE) == []


def test_resident_memory_that_grows_to_the_end(debian_ruby):
    script = '$kept = []; 50.times { $kept << "x" * 1_000_000; sleep 0.05 }'
    record(*debian_ruby.evaluate(script))
    assert_says(first_of_recording(), "resident_growth", "still growing", "--heap-every")


@pytest.mark.parametrize("trouble, rule, pattern", [
    (["holder"], "holder", "kept alive by `registry`.*struct node"),
    (["integer"], "holder", r"stats\.checksum.*takes this integer for a pointer"),
    (["cycles"], "holder", "cycles of finalizers.*GC_register_finalizer_no_order"),
    (["explicit"], "explicit", r"300 of them started at tidy \("),
    (["disabled", 4000], "garbage", "switched off.*GC_disable"),
    (["none", 100_000], "trigger", r"build \(.*troubles.c:\d+\)")], ids=lambda each: str(each)[:12])
def test_troubles_of_libgc(libgc, trouble, rule, pattern):
    assert_says(first_of_running(libgc.program("troubles.c"), *trouble), rule, pattern)


def test_fragmentation(debian_libgc):
    finding = first_of_running(debian_libgc.program("parts.c"), "fragmentation")
    assert_says(finding, "fragmentation", "not a leak", "malloc_trim")


def test_bigarrays_and_the_setting_that_cures_them(native):
    program = native.compile("blocks", b"""open Bigarray
        let table = Array.init 100_000 string_of_int
        let[@inline never] read () = ignore (Probe.keep (Array1.create char c_layout 99_000))
        let () = for _ = 1 to 15_000 do read () done; Probe.report_counts "all"; Probe.wait ()
        let () = ignore (Probe.keep table)""")
    finding = first_of_running(program, env=DEFAULTS)
    assert_says(finding, "external", "Bigarrays", r"Blocks.read \(blocks.ml:3\)")
    before, after = (facts_in(run(program, env=env).stdout)["all"]["major"]
                     for env in (DEFAULTS, suggestion(finding)))
    assert after < before / 4


def test_forced_collections_that_stall_the_collector(latest_ocaml):
    program = latest_ocaml.compile("stalls", b"""let kept = List.init 500 (Array.make 1000)
        let[@inline never] tidy () = for _ = 1 to 60 do Gc.compact () done
        let () = tidy (); for _ = 1 to 1500 do ignore (Probe.keep (Bytes.make 100_000 'x')) done
        let () = Probe.wait (); ignore (Probe.keep kept)""")
    assert_says(first_of_running(program), "garbage", "stalled", r"Stalls.tidy \(stalls.ml:2\)")
    record(program)
    assert_says(first_of_recording(), "garbage", "^Up to", "stalled")


def test_the_line_that_promotes_and_not_the_one_that_triggers(native):
    program = native.compile("promotes", b"""let kept = Array.make 100_000 []
        let[@inline never] scratch i = ignore (Probe.keep (i, i, i, i, i, i, i, i, i, i, i))
        let[@inline never] remember i = kept.(i mod 100_000) <- [ i ]
        let () = for i = 1 to 10_000_000 do scratch i; remember i done""")
    gcwhy("record", "--allocations", "--", program)
    finding = first_of_recording()
    assert_says(finding, "promotion", r"^Promotes.remember \(promotes.ml:3\)")
    assert suggestion(finding)["OCAMLRUNPARAM"].startswith("s=")


def test_automatic_compactions(debian):
    program = debian.compile("compacts", b"""let kept = Array.init 200_000 string_of_int
        let () = for _ = 1 to 400 do ignore (Probe.keep (Bytes.create 10_000_000)) done
        let () = Probe.report_counts "all"; ignore (Probe.keep kept)""")
    assert record(program, env={"OCAMLRUNPARAM": "O=50"})["all"]["compactions"] > 10
    finding = first_of_recording()
    assert_says(finding, "compaction", "max_overhead")
    assert facts_in(run(program, env=suggestion(finding)).stdout)["all"]["compactions"] == 0


OLD_HEAP = "OLD = Array.new(100_000) { Object.new }; 4.times { GC.start }\n"
MAJORS = {
    "oldgen": """MORE = Array.new(300_000) { Object.new }; 3.times { GC.start }
                 ring = []; 3_000_000.times { ring[_1 % 150_000] = [] }""",
    "shady": """require "stringio"; ring = Array.new(20_000); 4.times { GC.start }
                1_000_000.times {
                  io = StringIO.new(""); ring[_1 % 20_000] = io if _1 % 20 == 0 }""",
    "oldmalloc": 'ring = []; 8000.times { ring[_1 % 900] = "x" * 100_000 }'}


@pytest.mark.parametrize("reason, env", [
    ("oldgen", {"RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR": "1.2"}), ("shady", {}),
    ("oldmalloc", {"RUBY_GC_OLDMALLOC_LIMIT_MAX": "17000000"})], ids=list(MAJORS))
def test_rubys_major_collections_by_their_reason(debian_ruby, reason, env):
    command = debian_ruby.evaluate(
        f"{OLD_HEAP}{MAJORS[reason]}\nProbe.fact 'all', 'major', GC.stat(:major_gc_count)")
    before = record(*command, env=env)["all"]["major"]
    [finding] = [each for each in findings(DATABASE, "--limit=0")
                 if each["rule"] == f"major_{reason}"]
    count = scalar("SELECT count(*) FROM collections WHERE reason GLOB '*/' || ?", reason)
    assert f"These are {count} of" in text_of(finding)
    after = facts_in(run(*command, env={**env, **suggestion(finding)}).stdout)["all"]["major"]
    assert after < before


def test_rubys_limit_on_malloc(debian_ruby):
    record(*debian_ruby.evaluate(OLD_HEAP + "def read = String.new(capacity: 1_000_000)\n"
                                            "60_000.times { read }"))
    finding = first_of_recording()
    assert_says(finding, "external", "malloc", "Object#read")
    assert "RUBY_GC_MALLOC_LIMIT_MAX" in suggestion(finding)


def test_a_heap_that_grows_during_boot(ruby):
    command = ruby.evaluate("""$boot = Array.new(1_000_000) { |n| 2.times { "a#{n}" }; [n] }
                               Probe.fact "all", "count", GC.count""")
    before = record(*command)["all"]["count"]
    # On a busy machine the run is long enough for the finding that memory still grows, too.
    [finding] = [each for each in findings(DATABASE) if each["rule"] == "startup"]
    assert_says(finding, "startup", "while the program starts")
    assert facts_in(run(*command, env=suggestion(finding)).stdout)["all"]["count"] < before / 2


def test_pauses_on_a_busy_machine(debian_ruby):
    pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with ExitStack() as stack:
        for _ in range(3):
            rival = stack.enter_context(subprocess.Popen([*pin, "sh", "-c", "while :; do :; done"]))
            stack.callback(rival.kill)
        record(*pin, *debian_ruby.evaluate("$a = Array.new(900_000) { [] }; 8.times { GC.start }"))
    [finding] = [each for each in findings(DATABASE) if each["rule"] == "waiting"]
    [totals] = query("SELECT sum(duration_ns) AS wall, sum(cpu_ns) AS cpu FROM pauses")
    assert f"last {totals['wall'] / totals['cpu']:.1f} times as long" in finding["diagnosis"]


def test_a_healthy_program_raises_no_alarm(subject):
    with under_run(*subject.command()) as process:
        answer = report("explain", "-p", process.pid)
        assert "Nothing is wrong" in gcwhy("explain", "-p", process.pid).stdout
    assert answer["findings"] == [] and answer["notes"] == []


def test_a_short_run_of_asciidoctor_raises_no_alarm(debian_ruby):
    gcwhy("record", "--heap", "--", *asciidoctor_command(debian_ruby, sections=3))
    assert without_waiting(findings(DATABASE)) == []


@pytest.mark.unsanitized
def test_a_core_in_gdb(debian_libgc):
    with Process(debian_libgc.program("troubles.c"), "holder") as process:
        core = process.core()
    [text] = gdb(["gc-explain"], debian_libgc.program("troubles.c"), core)
    assert findings(core)[0]["diagnosis"] in text and "For more: gc-top --under registry" in text
    assert "GC time was not analysed" in text


def test_keys_are_on_the_terminal_but_not_on_the_page(debian_ruby):
    script = '$users = {"secret" + "-key" => ["x" * 20_000_000], 1 => 2}; Probe.ready'
    with Process(*debian_ruby.evaluate(script)) as process:
        assert "secret-key" in text_of(findings("-p", process.pid)[0])
        gcwhy("export", "-p", process.pid, "--strings", "-o", DATABASE)
        for source in ["-p", process.pid], [DATABASE]:
            gcwhy("export", *source, "-o", "page.html")
            page = Path("page.html").read_text()
            assert "$users: Hash" in page and "secret-key" not in page
