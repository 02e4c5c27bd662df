"""Each fuzzer of tests/fuzz, from real inputs: a short seeded pass, or GCWHY_FUZZ_SECONDS."""

import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.boehm import DEBIAN_LIBGC
from support.cores import PT_NOTE, Core
from support.gcwhy import BUILD, SMALL_RING, gcwhy, under_run
from support.glibc import mallocs
from support.ocaml import OCAML_4_13, OCAML_5_3, Compiler
from support.processes import Process, environment
from support.ruby import DEBIAN_RUBY, RUBY_4_0
from support.services import JEMALLOC
from support.subjects import Subject

pytestmark = pytest.mark.unsanitized  # they have their own build
FUZZERS = BUILD / "fuzz" / "bin"
SECONDS = os.environ.get("GCWHY_FUZZ_SECONDS")


def fuzz(name, seeds, runs, longest, **variables):
    if not (FUZZERS / f"fuzz_{name}").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`./dev fuzz` builds the fuzzers")
    os.mkdir("corpus")
    for number, seed in enumerate(seeds):
        Path(f"corpus/{number}").write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    result = subprocess.run(
        [FUZZERS / f"fuzz_{name}", "corpus", *length, f"-max_len={longest}", "-timeout=20",
         "-len_control=0", "-rss_limit_mb=3000", "-malloc_limit_mb=1000"],
        env=environment({"G_DEBUG": "fatal-criticals", "G_SLICE": "always-malloc", **variables}),
        capture_output=True, text=True, errors="replace")
    print(*result.stderr.splitlines()[-2:], sep="\n")
    if result.returncode:
        kept = FUZZERS.parent / "findings" / Path.cwd().name
        shutil.copytree(".", kept)
        pytest.fail(f"{result.stderr[-6000:]}\nThe input is in {kept}.")


def edits(count, size):
    choose = random.Random(1)
    return [choose.randbytes(size) for _ in range(count)]


def test_the_core_parser(c_subject, kernel_cores):
    with Process(*c_subject.command()) as process:
        core = Core(process.crash())
    [end] = [each.offset + each.file_size for each in core.segments if each.type == PT_NOTE]
    start = core.bytes[:end + 3 * 4096]
    packed = subprocess.run(["lz4"], input=start, capture_output=True, check=True).stdout
    fuzz("core", [start, packed], 1000, len(start))


SUBJECTS = [Subject("OCaml", Compiler(OCAML_4_13, "bytecode")),
            Subject("OCaml", Compiler(OCAML_5_3, "native")), Subject("Ruby", DEBIAN_RUBY),
            Subject("Ruby", RUBY_4_0), Subject("libgc", DEBIAN_LIBGC)]
RUBY_VALUES = """
    Pair = Struct.new(:a, :b); class Box; def initialize; @a = 1..2; @b = +"b"; end; end
    $all = [Pair.new({1 => "x"}, [2] * 9), Box.new, (0..20).to_h { [_1, "a" * _1] }, /a/.match("a"),
            proc { $all }, Queue.new << 1, Fiber.new { Fiber.yield }.tap(&:resume), 2**70, 1r]
    Thread.new { sleep }; sleep 0.01; Probe.ready"""


def varied_command(subject):
    if subject.language == "Ruby":
        return subject.runtime.evaluate(RUBY_VALUES, options=["--disable-gems"])
    if subject.language == "OCaml":
        return [subject.runtime.program("leaks"), "thread"]
    return [subject.runtime.program("leaks.c", "oracle.c")]


@pytest.mark.parametrize("chosen", SUBJECTS, indirect=True, ids=str)
def test_a_heap_walker(chosen):
    with Process(*varied_command(chosen), env={"LEAK_SIZE": "200"}) as process:
        core = process.core()
    fuzz("heap", edits(8, 512), 16, 512, GCWHY_FUZZ_CORE=str(core))


def test_the_malloc_walker(debian_libgc):
    with mallocs(2, 300, "zeros") as process:
        core = process.core()
    fuzz("malloc", edits(8, 512), 100, 512, GCWHY_FUZZ_CORE=str(core))


def test_the_jemalloc_walker(debian_libgc):
    with Process(debian_libgc.program("jemalloc_user.c"), 2, env=JEMALLOC) as process:
        core = process.core()
    fuzz("malloc", edits(8, 512), 24, 512, GCWHY_FUZZ_CORE=str(core))


def test_the_ring(debian_ruby):
    command = debian_ruby.evaluate("3.times { GC.start }; 999.times { [] }; Probe.ready",
                                   options=["--disable-gems"])
    with under_run(*command, env={**SMALL_RING, "GCWHY_ALLOCATIONS": "8000"}) as process:
        core = process.core()
    fuzz("ring", edits(8, 128), 200, 256, GCWHY_FUZZ_CORE=str(core))


def sample_of_dump(path):
    """The start of a line of each kind: lines with the same keys and type count as one kind."""
    kinds = {}
    for line in Path(path).read_bytes().splitlines(keepends=True):
        short = re.sub(rb'("references":\[("\w+", ){6})[^]]*("\w+"\])', rb"\1\3", line)
        kind = re.findall(rb'"(?:type|root|imemo_type)":"\w+"|"(?:Object|Shop[:\w]*)"', line)
        kinds.setdefault((*kind, b"\\u00" in line), short[:1000].rstrip() + b"\n")
    return b"".join(kinds.values())


def with_dense_addresses(dump):
    """Makes references lead to the lines of a sample, so that there is a graph to read."""
    addresses = re.findall(rb'"address":("0x\w+")', dump)
    choose = random.Random(1)
    return re.sub(rb'"0x\w+"', lambda m: m[0] if m[0] in addresses else choose.choice(addresses),
                  dump)


@pytest.mark.parametrize("chosen", SUBJECTS[2:4], indirect=True, ids=str)
def test_the_parser_of_ruby_dumps(chosen):
    with Process(*chosen.runtime.command("dumped", options=["--disable-gems"])):
        sample = sample_of_dump("full.json")
    fuzz("dump", [sample, with_dense_addresses(sample)], 300, 2 * len(sample))


def sections_of(program):
    content = program.read_bytes()
    [count] = struct.unpack(">I", content[-16:-12])
    end = len(content) - 16 - 8 * count
    for name, size in reversed(list(struct.iter_unpack(">4sI", content[end:-16]))):
        end -= size
        yield name, content[end:end + size]


def test_the_debug_section_of_bytecode(debian):
    Path("tiny.ml").write_text("let f g x = g (g x)\nlet h k = f (fun y -> f (fun z -> z) y) k\n")
    debian.ocaml.run_tool("ocamlc", "-g", "-nopervasives", "tiny.ml", "-o", "tiny", cwd=".")
    sections = [each for each in sections_of(Path("tiny")) if each[0] in (b"CODE", b"DBUG")]
    seed = b"".join([*(content for _, content in sections),
                     *(struct.pack(">4sI", name, len(content)) for name, content in sections),
                     struct.pack(">I", len(sections)), Path("tiny").read_bytes()[-12:]])
    fuzz("bytecode", [seed], 3000, 2 * len(seed))


def test_database_loading(debian):
    with under_run(debian.program("leaks"), "table", env={"LEAK_SIZE": "20"}) as process:
        for _ in range(2):
            gcwhy("export", "-p", process.pid, "-o", "whole.db", "--append", "--strings")
    subprocess.run(["sqlite3", "whole.db", "PRAGMA page_size = 1024; VACUUM"], check=True)
    fuzz("database", edits(30, 65), 150, 257, GCWHY_FUZZ_DATABASE="whole.db")
