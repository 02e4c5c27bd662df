"""The parts of resident memory, against a program that makes each of them a known size."""

import re
from pathlib import Path

import pytest

from support.gcwhy import gcwhy, report
from support.memory import assert_is_explained, sum_of_parts
from support.processes import Process

MIB = 1 << 20
SIZES = {"stack": 3, "jit": 2, "unexplained": 4, "malloc_used": 5, "external": 6, "malloc_free": 7}


def kernels_count(pid, *labels):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(int(re.search(rf"^{label}: +(\d+) kB", text, re.M)[1]) << 10 for label in labels)


def assert_has_its_sizes(memory):
    for part, size in SIZES.items():
        assert memory[f"{part}_size"] == pytest.approx(size * MIB, abs=0.6 * MIB), part
    assert memory["non_resident_size"] == pytest.approx(30 * MIB, abs=MIB)
    assert sum_of_parts(memory) == memory["resident_size"]


def test_the_parts_of_a_process_add_up_to_what_the_kernel_counts(libgc):
    with Process(libgc.program("parts.c"), "none") as process:
        answer = report("heap", "-p", process.pid)
        assert answer["memory"]["resident_size"] \
            == pytest.approx(kernels_count(process.pid, "Rss"), rel=0.03)
    assert_has_its_sizes(answer["memory"])
    assert answer["dominant"] is None


def test_a_core_and_its_export_have_the_parts(debian_libgc, take_core):
    with Process(debian_libgc.program("parts.c"), "none") as process:
        core = take_core(process)
    memory = report("heap", core)["memory"]
    assert_has_its_sizes(memory)
    assert memory["shared_size"] is None
    gcwhy("export", core, "-o", "heap.db")
    assert report("heap", "heap.db")["memory"] == memory


def test_a_forked_child_shares_its_memory(debian_libgc):
    with Process(debian_libgc.program("parts.c"), "fork") as process:
        memory = report("heap", "-p", process.pid)["memory"]
        shared = kernels_count(process.pid, "Shared_Clean", "Shared_Dirty")
    assert memory["shared_size"] == pytest.approx(shared, rel=0.03) and shared > 25 * MIB
    assert_has_its_sizes(memory)


@pytest.mark.parametrize("larger, part, grown, remedy", [
    ("fragmentation", "fragmentation", "malloc_free", "malloc_trim"),
    ("garbage", "garbage", "garbage", "full collection"),
    ("mapped", "unexplained", "unexplained", "mapped directly")])
def test_what_dominates_is_said_first(debian_libgc, larger, part, grown, remedy):
    with Process(debian_libgc.program("parts.c"), "none") as process:
        gcwhy("export", "-p", process.pid, "-o", "before.db")
    with Process(debian_libgc.program("parts.c"), larger) as process:
        for command in "top", "heap":
            assert report(command, "-p", process.pid)["dominant"]["part"] == part
            assert remedy in gcwhy(command, "-p", process.pid).stdout.split("\n\n")[1]
        assert report("diff", "-p", process.pid, "before.db")["grown"]["part"] == grown


def test_threads_that_fragment_rubys_malloc(ruby):
    script = """$kept = []; gate = Queue.new
                threads = Array.new(8) { Thread.new {
                  texts = Array.new(4000) { |n| "x" * (1000 + n % 1000) }
                  $kept.concat(texts.each_slice(100).map(&:last)); gate.pop; texts.clear } }
                Thread.pass until gate.num_waiting == 8
                gate.close; threads.each(&:join); 3.times { GC.start }; Probe.ready"""
    with Process(*ruby.evaluate(script)) as process:
        answer = report("heap", "-p", process.pid)
    assert "MALLOC_ARENA_MAX" in answer["dominant"]["message"]
    assert len(answer["malloc"]["arenas"]) > 2
    assert_is_explained(answer["memory"])


def test_little_of_an_ocaml_program_is_unexplained(compiler):
    with Process(*compiler.command("c_trees")) as process:
        assert_is_explained(report("heap", "-p", process.pid)["memory"])


def test_little_of_guile_is_unexplained(tool):
    script = """(define table (make-hash-table))
                (do ((n 0 (+ n 1))) ((= n 200000)) (hash-set! table n (number->string n)))
                (format #t "ready ~a\\n" (getpid)) (force-output) (read)"""
    with Process(tool("guile"), "-c", script) as process:
        assert_is_explained(report("heap", "-p", process.pid, status=None)["memory"])


def test_instance_variables_of_strings_and_modules_count_once(ruby):
    script = """NAMES = Array.new(20) { |n| :"@v#{n}" }
                def fill(object) = object.tap { NAMES.each { object.instance_variable_set(_1, 0) } }
                $kept = Array.new(30_000) { fill(+"") } + Array.new(5000) { fill(Module.new) }
                4.times { GC.start }; Probe.ready"""
    with Process(*ruby.evaluate(script, ["--disable-gems"])) as process:
        memory = report("heap", "-p", process.pid)["memory"]
    assert memory["non_resident_size"] < MIB
    assert_is_explained(memory)


def test_what_ocaml_keeps_after_a_peak_is_the_collectors(native):
    source = b"""let () = ignore (Probe.keep (List.init 1_000_000 (fun n -> (n, n))))
                 let () = Gc.set { (Gc.get ()) with max_overhead = 1_000_000 }
                 let () = Gc.full_major (); Probe.wait ()"""
    with Process(native.compile("peak", source)) as process:
        answer = report("heap", "-p", process.pid)
    assert answer["dominant"]["part"] == "free"
    assert_is_explained(answer["memory"])


def test_a_file_that_is_mapped_privately_and_written_to_is_resident(debian):
    Path("data").write_bytes(bytes(20 * MIB))
    source = b"""let file = Unix.openfile "data" [ O_RDONLY ] 0
                 let data = Unix.map_file file Bigarray.char Bigarray.c_layout false [| -1 |]
                 let () = Bigarray.Genarray.fill data 'x'; Probe.wait ()"""
    with Process(debian.compile("mapped", source)) as process:
        memory = report("heap", "-p", process.pid)["memory"]
    assert memory["non_resident_size"] < 5 * MIB < memory["external_size"]
    assert_is_explained(memory)


def test_the_stack_of_an_ocaml_domain_is_a_stack(multicore):
    source = b"""let rec descend n = if n = 0 then 0 else 1 + descend (n - 1)
                 let () = ignore (Probe.keep (descend 4_000_000)); Probe.wait ()"""
    with Process(multicore.compile("deep_once", source)) as process:
        assert report("heap", "-p", process.pid)["dominant"]["part"] == "stacks"
