"""Folded stacks, pprof and the trace, as their readers see them, against the database."""

import gzip
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, change_database, gcwhy, query, record, refusal, report
from support.gcwhy import scalar, under_run
from support.processes import Process, run

AMOUNTS = {"triggers": "SELECT stack_id, minor + major AS amount, exact FROM stack_totals",
           "pauses": "SELECT stack_id, pause_ns AS amount, 1 AS exact FROM stack_totals",
           "allocations": "SELECT stack_id, bytes AS amount, 1 AS exact FROM stack_allocations",
           "live": "SELECT stack_id, live_bytes AS amount, 1 AS exact FROM stack_allocations"}
PROFILES = {"OCaml": ["triggers", "pauses"], "Ruby": ["triggers", "pauses", "allocations"],
            "libgc": list(AMOUNTS)}


def frame_name(function, file, line):
    return function + (f" ({file}{f':{line}' if line else ''})" if file else "")


def stacks_in_database(profile):
    stacks = Counter()
    for row in query(AMOUNTS[profile]):
        frames = query("SELECT function, file, line FROM stack_frames WHERE stack_id = ?"
                       " ORDER BY depth DESC", row["stack_id"])
        names = [frame_name(**frame) for frame in frames] or ["(no stack)"]
        stacks[("[inexact]",) * (not row["exact"]) + tuple(names)] += row["amount"]
    return +stacks


def read_folded(text):
    stacks = Counter()
    for line in text.splitlines():
        frames, amount = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";"))] += int(amount)
    return stacks


def folded(*arguments, **options):
    return read_folded(gcwhy("export", *arguments, "--format=folded", "-o-", **options).stdout)


def read_pprof(go, path):
    result = run(go, "tool", "pprof", "-traces", "-lines", "-unit=ns" if "pauses" in path else
                 "-unit=B", path)
    assert result.stderr == ""
    stacks = Counter()
    for trace in re.split(r"-+\+-+\n", result.stdout)[1:-1]:
        amount, innermost = re.match(r" *(\d+)\S* +(.*)", trace).groups()
        frames = [innermost, *(line.strip() for line in trace.splitlines()[1:])]
        stacks[tuple(reversed(frames))] += int(amount)
    return stacks


def without_punctuation(stacks):
    """pprof writes a frame's file and line in its own way."""
    plain = Counter()
    for frames, amount in stacks.items():
        plain[tuple(re.sub(r"[ ()_]", "", frame) for frame in frames)] += amount
    return plain


def test_each_stack_has_the_databases_amount(subject, tool):
    subject.record()
    for profile in PROFILES[subject.language]:
        expected = stacks_in_database(profile)
        assert expected and folded(DATABASE, "--profile", profile) == expected
        answer = report("export", DATABASE, "-o", f"{profile}.pprof", "--profile", profile)
        assert answer["export"]["total"] == expected.total()
        assert without_punctuation(read_pprof(tool("go"), f"{profile}.pprof")) == \
            without_punctuation(expected)


def test_retained_memory_adds_up_by_holder_and_by_type(subject, core, tool):
    gcwhy("export", core, "-o", DATABASE)
    stacks = folded(core, "--profile=retained")
    assert folded(DATABASE, "--profile=retained") == stacks
    for end, sql in [(0, "SELECT name, retained_size + retained_external_size AS n FROM holders"),
                     (-1, "SELECT type AS name, size + external_size AS n FROM heap_by_type")]:
        expected, found = Counter(), Counter()
        for row in query(sql):
            expected[re.sub(r" (?=[\d.]*$)", "_", row["name"].replace(";", r"\x3b"))] += row["n"]
        for frames, amount in stacks.items():
            found[frames[end]] += amount
        assert found == +expected
    uncertain = sum(amount for frames, amount in stacks.items() if "[uncertain]" in frames)
    assert uncertain == scalar("SELECT total(size + external_size) FROM objects"
                               " WHERE reachable AND NOT exact")
    gcwhy("export", core, "-o", "heap.pb.gz", "--profile=retained")
    assert without_punctuation(read_pprof(tool("go"), "heap.pb.gz")) == without_punctuation(stacks)


def test_chains_fold_and_other_depths_are_cut(debian_ruby):
    script = """A, B = Struct.new(:to), Struct.new(:to)
        $chain = 5000.times.reduce(nil) { |rest, _| A.new(B.new(rest)) }
        $tower = 50.times.reduce(nil) { |rest, i| Object.const_set("T#{i}", Struct.new(:to))[rest] }
        Probe.ready"""
    with Process(*debian_ruby.evaluate(script, ["--disable-gems"])) as process:
        stacks = folded("-p", process.pid)
    chain = {frames: amount for frames, amount in stacks.items() if frames[0] == "$chain"}
    assert sum(chain.values()) == 10_000 * 40 and max(map(len, chain)) == 5
    tower = max((frames for frames in stacks if frames[0] == "$tower"), key=len)
    assert tower == ("$tower", *(f"T{49 - i}" for i in range(31)), "(the rest)")
    assert stacks[tower] == 19 * 40


def assert_follows_the_trace_event_format(trace):
    begun = {}
    ends = Counter()
    for event in trace["traceEvents"]:
        assert isinstance(event["name"], str) and isinstance(event["args"], dict)
        assert isinstance(event["pid"], int) and isinstance(event["tid"], int)
        if event["ph"] == "M":
            assert event["name"] == "process_name" and isinstance(event["args"]["name"], str)
            continue
        assert event["ts"] >= 0
        if event["ph"] == "X":  # those of a thread may nest, but not overlap
            assert event["dur"] >= 0 and event["ts"] >= ends[event["tid"]] - 0.0005
            ends[event["tid"]] = event["ts"] + event["dur"]
            assert "sf" not in event or event["sf"] in trace["stackFrames"]
        elif event["ph"] == "C":
            assert all(isinstance(value, int) for value in event["args"].values())
        else:
            key = event["pid"], event["cat"], event["id2"]["local"], event["name"]
            if event["ph"] == "b":
                assert begun.setdefault(key, event) is event
            else:
                assert event["ph"] == "e" and begun.pop(key)["ts"] <= event["ts"]
    assert not begun and trace["displayTimeUnit"] in ("ms", "ns")


def test_the_trace_has_every_event(subject):
    subject.record()
    gcwhy("export", DATABASE, "-o", "trace.json")
    trace = json.loads(Path("trace.json").read_bytes())
    assert_follows_the_trace_event_format(trace)

    def events(phase, name=None):
        return [each for each in trace["traceEvents"]
                if each["ph"] == phase and name in (None, each["name"])]

    def stack(key):
        frame = trace["stackFrames"][key]
        return (*(stack(frame["parent"]) if "parent" in frame else ()), frame["name"])

    origin = trace["otherData"]["started_at"]
    assert [(origin + round(each["ts"] * 1000), round(each["dur"] * 1000), each["tid"])
            for each in events("X")] == [tuple(row.values()) for row in query(
                "SELECT start_ns, duration_ns, thread FROM pauses ORDER BY id")]
    stacks = Counter()
    for each in events("X"):
        stacks[stack(each["sf"]) if "sf" in each else ("(no stack)",)] += round(each["dur"] * 1000)
    assert stacks == stacks_in_database("pauses")
    for kind in "minor", "major":
        assert len(events("b", f"{kind} collection")) == scalar(f"SELECT sum({kind}) FROM gc_sites")
    assert max(each["args"]["bytes"] for each in events("C", "heap")) == \
        scalar("SELECT max(max(heap_before), max(heap_after)) FROM collections")
    assert len(events("C", "resident")) == scalar("SELECT count(*) FROM memory_samples")


def test_filters_and_processes(debian):
    record(debian.program("forks"))
    for [pid] in map(dict.values, query("SELECT pid FROM processes")):
        for choice in ["--process", pid], ["--process", pid, "--longer-than=20us"]:
            summary = report("pauses", DATABASE, *choice)["summary"]
            assert folded(DATABASE, *choice).total() == summary["pause_ns"]
            assert report("export", DATABASE, "-o", "t.json", *choice)["export"]["pauses"] == \
                summary["pauses"]
    assert folded(DATABASE).total() == scalar("SELECT sum(pause_ns) FROM gc_sites")


def test_files_say_what_a_wrapped_ring_lacks(debian, tool):
    with under_run(debian.program("culprits"), env={"GCWHY_RING_EVENTS": "64"}) as process:
        source = "-p", process.pid
        assert folded(*source, "--profile=triggers").total() == \
            process.facts["total"]["minor"] + process.facts["total"]["major"]
        gcwhy("export", *source, "-o", "trace.json")
        gcwhy("export", *source, "-o", "p.pprof", "--since=0s", status=3)
    assert "buffer was full" in json.loads(Path("trace.json").read_text())["otherData"]["notes"][0]
    assert "buffer was full" in run(tool("go"), "tool", "pprof", "-comments", "p.pprof").stdout


def test_names_cannot_break_a_format(debian, tool):
    record(debian.program("culprits"))
    change_database("UPDATE stack_frames SET function = CAST(? AS TEXT), file = NULL, line = NULL",
                    b'a;b\n"\\\x1b\xff<c>(d) 12')
    whole = scalar("SELECT sum(pause_ns) FROM gc_sites")
    stacks = folded(DATABASE)
    assert stacks.total() == whole
    assert {frame for frames in stacks for frame in frames} == {r'a\x3bb\n"\\x1b\xff<c>(d)_12'}
    gcwhy("export", DATABASE, "-o", "pauses.pprof")
    assert {frames[0] for frames in read_pprof(tool("go"), "pauses.pprof")} == \
        {r'a;b\n"\\x1b\xff<c>(d) 12'}
    trace = json.loads(gcwhy("export", DATABASE, "--format=trace", "-o-").stdout.encode())
    assert {each["name"] for each in trace["stackFrames"].values()} == \
        {'a;b\n"\\\x1b\ufffd<c>(d) 12'}


def test_the_extension_chooses_and_only_the_same_format_is_replaced(debian, tool):
    with under_run(debian.program("doomed")) as process:
        core = process.core()
    formats = {"a.db": "sqlite", "plain": "sqlite", "a.HTML": "html", "a.folded": "folded",
               "a.json": "trace", "a.json.gz": "trace", "a.pb.gz": "pprof", "a.pprof": "pprof"}
    for name, wanted in formats.items():
        for _ in range(1 if wanted == "folded" else 2):
            assert report("export", core, "-o", name)["export"]["format"] == wanted
        assert os.stat(name).st_mode & 0o777 == 0o600
    assert gzip.decompress(Path("a.json.gz").read_bytes()) == Path("a.json").read_bytes()

    record(debian.program("culprits"))
    Path("notes").write_text("port 8080\nworkers 4\n")
    Path("core.gz").write_bytes(gzip.compress(Path("/bin/true").read_bytes()))
    run(tool("go"), "tool", "pprof", "-proto", "-output", "merged.pb.gz", "a.pprof", "a.pprof")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for wanted in "sqlite", "html", "folded", "trace", "pprof":
        for name in "notes", "core.gz", "a.folded", "merged.pb.gz", "a.db", ".", DATABASE:
            assert name in refusal("export", "a.db", "-o", name, "--format", wanted)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_filtered_pprof_lasts_as_long_as_its_window(debian, tool):
    record(debian.program("report"))
    gcwhy("export", DATABASE, "-o", "a.pprof", "--since=10ms", "--until=60ms")
    assert "Duration: 50ms," in run(tool("go"), "tool", "pprof", "-top", "a.pprof").stdout
    assert "No event" in gcwhy("export", DATABASE, "-o", "a.folded", "--longer-than=1h").stdout


def test_a_failed_write_is_an_error(debian):
    record(debian.program("culprits"))
    for wanted in "html", "folded", "trace", "pprof":
        result = run("sh", "-c", '"$@" > /dev/full', "-", GCWHY, "export", DATABASE, "-o-",
                     "--format", wanted, status=1)
        assert "cannot write -: No space left" in result.stderr


def test_what_the_source_lacks_is_refused(debian):
    record(debian.program("culprits"))
    assert "--heap" in refusal("export", DATABASE, "-o", "a.folded", "--profile=retained")
    assert "--allocations" in refusal("export", DATABASE, "-o", "a.folded", "--profile=allocations")
    with Process(debian.program("culprits")) as process:
        assert "no history" in refusal("export", "-p", process.pid, "-o", "a.json")
    assert os.listdir() == [DATABASE]


@pytest.mark.parametrize("arguments, culprit", [
    ("-o a.svg", "--format"), ("-o a --format svg", "svg"), ("-o a.pprof --profile cpu", "cpu"),
    ("-o a.json --profile pauses", "--profile"), ("-o a.html --strings", "--strings"),
    ("-o a.db --since 1s", "whole"), ("-o -", "--format"), ("-o a.folded --limit 1", "--limit"),
    ("-o a.pprof --skip x", "--skip"), ("-o a.db.gz", "plain")])
def test_wrong_usage(arguments, culprit):
    assert culprit in refusal("export", DATABASE, *arguments.split(), status=2)
