"""GDB's commands answer as the shell's do, and behave as its own."""

import json
from pathlib import Path

import pytest

from support.gcwhy import BUILD, GCWHY, gcwhy, gdb, query, recorded_counts, report, under_run
from support.processes import Process, run

pytestmark = [pytest.mark.unsanitized, pytest.mark.usefixtures("debugger")]

REPORTS = {"stats": "counters", "sites": "sites", "pauses": "summary", "log": "collections",
           "stack": "threads", "heap": "types"}


def test_every_report_on_a_core(compiler):
    with under_run(compiler.program("culprits")) as process:
        core = process.core()
    commands = [f"gc-{name} --json" for name in REPORTS] + ["gc-sites", "gc-export -o export.db"]
    *answers, text, _ = gdb(commands, compiler.executable("culprits"), core)
    for (name, key), answer in zip(REPORTS.items(), answers, strict=True):
        assert json.loads(answer)[key] == report(name, core)[key], name
    assert text == gcwhy("sites", core).stdout
    assert recorded_counts(database="export.db") == process.facts["total"]


def test_counters_of_an_attached_process_and_its_survival(compiler):
    with Process(compiler.program("counters"), "runtime") as process:
        [stats] = gdb(["gc-stats --json"], "-p", process.pid)
        assert process.finish() == 0
    counters = {row["name"]: row["value"] for row in json.loads(stats)["counters"]}
    assert process.facts["counters"].items() <= counters.items()


MISTAKES = {"gc-stats": "core", "gc-sites --by x": "--by", "gc-break often": "minor",
            "gc-break": "no process", "gc-measure": "nothing", "gc-record now": "now",
            "gc-show nonesuch": "No symbol", "print $gc_count()": "no process",
            "print $gc_size()": "one argument", "set gcwhy colour on": "print-depth",
            "gc-break --under 'x": "quotes"}


def test_a_mistake_is_an_error_without_a_traceback():
    script = [word for command in MISTAKES for word in ("-ex", command, "-ex", "warning")]
    result = run(GCWHY, "gdb", "-nx", "-batch", *script, status=1)
    messages = result.stderr.split('Undefined command: "warning".')[:-1]
    for (command, cause), message in zip(MISTAKES.items(), messages, strict=True):
        assert cause in message and "Python" not in message, command


def test_each_command_has_help_with_an_example():
    names = [*(f"gc-{name}" for name in (*REPORTS, "export", "sql", "record", "break", "measure")),
             "function gc_size", "function gc_retained", "function gc_count"]
    for name, text in zip(names, gdb([f"help {name}" for name in names]), strict=True):
        assert name.split()[-1] in text.partition("Example: ")[2] and "Usage: " in text


def test_completion(debian):
    wanted = {"gc-sites --un": "gc-sites --under", "gc-sites --by ca": "gc-sites --by caller",
              "gc-break ma": "gc-break major", "gc-break --cause ex": "gc-break --cause explicit",
              "gc-measure Culprits.sub": "gc-measure Culprits.substrings",
              "gc-measure caml_gc_compa": "gc-measure caml_gc_compaction",
              "gc-show &camlCulprit": "gc-show &camlCulprits",
              "set gcwhy prel": "set gcwhy preload"}
    answers = gdb([f"complete {text}" for text in wanted], debian.program("culprits"))
    for (text, completion), answer in zip(wanted.items(), answers, strict=True):
        assert completion in answer.splitlines(), text


def test_one_line_in_gdbinit_loads_it_and_changes_no_setting(directory):
    def settings():
        commands = ["show", "info signals", "maint info breakpoints", "show environment"]
        lines = run("gdb", "-q", *(word for command in commands for word in ("-ex", command)),
                    env={"HOME": str(directory)}).stdout.splitlines()
        return [line for line in lines if "gcwhy" not in line and "<internal" not in line], lines

    plain, _ = settings()
    Path(".gdbinit").write_text(f"source {BUILD}/share/gcwhy/gcwhy-gdb.py\n")
    loaded, lines = settings()
    assert loaded == plain and any("gcwhy print-values is on" in line for line in lines)


def test_ocaml_values_in_expressions(native):
    Path("type.c").write_text("typedef long value; value unused;")
    run("cc", "-g", "-c", "type.c")
    with Process(native.program("values")) as process:
        core = process.core()
    pair, long = (process.facts["address"][name] for name in ("tuple", "long"))
    _, *answers = gdb(["add-symbol-file type.o", f"output (value){pair}",
                       f"gc-show {pair} + 0", "output (value)-3",
                       f"output/x (value){pair}", f"output $gc_size({pair})",
                       f"output $gc_retained({long})", "output $gc_retained((value)3)",
                       "set gcwhy print-limit 2", f"output (value){long}",
                       "set gcwhy print-values off", f"output (value){pair}"],
                      native.program("values"), core)
    assert answers[1] == gcwhy("show", core, pair).stdout
    assert answers[0] == answers[1].splitlines()[0]  # a note may follow
    assert answers[2:7] == ["-2", hex(pair), "40", "1200000", "0"]
    assert answers[8].startswith("[0; 1; ") and "2" not in answers[8][:8]
    assert answers[10] == str(pair)


def test_ruby_values_and_counts(debian_ruby):
    Path("type.c").write_text("typedef unsigned long VALUE; VALUE unused;")
    run("cc", "-g", "-c", "type.c")
    script = """require "objspace"; $kept = { "secret" => [1, :two] }; GC.start
        Probe.fact("hash", "address", ObjectSpace.dump($kept)[/0x\\h+/].to_i(16))
        GC.disable; Probe.fact("total", "count", GC.count); Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        address = process.facts["hash"]["address"]
        answers = gdb(["add-symbol-file type.o", f"output (VALUE){address}", "output (VALUE)8",
                       "output $gc_count()", f"gc-why *(long*){address + 8}",
                       "gc-export -o out.db"], "-p", process.pid)
    assert answers[1:4] == ['{"secret" => [1, :two]}', "nil", str(process.facts["total"]["count"])]
    assert "Class" in answers[4]
    assert not query("SELECT 1 FROM refs WHERE label LIKE '%secret%'", database="out.db")


def test_the_heap_is_read_once_for_each_stop(debian_libgc):
    Path("count.py").write_text("""from gcwhy import inferior, library
reads = []
def read(*arguments):
    reads.append(1)
    return inferior._read(*arguments)
inferior._reader = library.Reader(read)""")
    count = "python print(len(reads)); reads.clear()"
    answers = gdb(["source count.py", "break fflush", "run", "gc-top", count, "gc-heap",
                   "gc-verify", "gc-sql select count(*) from refs", count, "stepi", "gc-heap",
                   count], debian_libgc.program("culprits.c"))
    first, later, after_step = (int(answers[index]) for index in (4, 8, 11))
    assert first > 10 and later == 0 and after_step > 10
