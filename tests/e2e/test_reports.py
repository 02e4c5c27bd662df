"""The reports on history, their groupings and their filters, against the events themselves."""

import json
import random
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.gcwhy import DATABASE, GCWHY, column, gcwhy, record, report, scalar, total, under_run
from support.processes import environment


@pytest.fixture
def facts(debian):
    return record(debian.program("culprits"))


def sites(*options):
    return report("sites", DATABASE, *options)["sites"]


def log(*options):
    return report("log", DATABASE, *options)["collections"]


def test_sites_come_in_order_of_collections(facts):
    rows = sites()
    counts = [row["collections"] for row in rows]
    assert counts == sorted(counts, reverse=True)
    assert rows[0]["function"] == "Culprits.pairs"


@pytest.mark.parametrize("grouping", ["line", "function", "stack", "cause"])
def test_every_grouping_has_the_same_total(facts, grouping):
    rows = sites("--by", grouping)
    assert total(rows, "minor") == facts["total"]["minor"]
    assert total(rows, "pause_ns") == scalar("SELECT sum(duration_ns) FROM pauses")


def test_by_cause(facts):
    explicit = 1 + sum(facts[name]["minor"] for name in ("minor", "full_major", "compact"))
    assert total(sites("--by", "cause"), "minor", cause="explicit") == explicit


def test_under_keeps_what_happened_below_a_function(facts):
    measured = sum(each["minor"] for name, each in facts.items() if name != "total")
    assert total(sites("--under", "Probe.measure"), "minor") == measured
    assert total(sites("--under", "Culprits.pairs"), "minor") == facts["pairs"]["minor"]


def test_skip_charges_the_caller(facts):
    rows = sites("--skip", "Culprits.p*")
    assert total(rows, "minor", function="Probe.measure") == facts["pairs"]["minor"]
    assert total(rows, "minor", function="Culprits.pairs") == 0


def test_log_has_a_line_for_each_collection_in_order(facts):
    rows = log()
    assert len(rows) == facts["total"]["minor"] + facts["total"]["major"]
    starts = [row["start_ns"] for row in rows if row["kind"] == "minor"]
    assert starts == sorted(starts)
    lines = gcwhy("log", DATABASE).stdout.splitlines()
    assert sum("Culprits.pairs" in line for line in lines if " minor " in line) \
        == facts["pairs"]["minor"]


def test_pause_summary(facts):
    durations = column("SELECT duration_ns FROM pauses")
    summary = report("pauses", DATABASE)["summary"]
    assert (summary["pauses"], summary["pause_ns"], summary["max_pause_ns"]) == \
        (len(durations), sum(durations), max(durations))


@pytest.mark.parametrize("count", [1, 2, 10, 1000, 1001])
def test_percentiles_and_wall_share_equal_a_naive_count(debian, count):
    record(debian.program("culprits"))
    generator, window = random.Random(count), 100_000
    pauses = [(generator.randrange(window - 300), generator.randrange(1, 300), i % 4)
              for i in range(count)]
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute("UPDATE processes SET recorded_ns = ?", [window])
        database.execute("DELETE FROM pause_events")
        database.executemany("""
            INSERT INTO pause_events (process_id, phase, start_ns, duration_ns, thread)
            SELECT id, 'minor', started_at + ?, ?, ? FROM processes""", pauses)
    summary = report("pauses", DATABASE)["summary"]
    paused = {moment for start, length, _ in pauses for moment in range(start, start + length)}
    assert summary["wall_share"] == pytest.approx(len(paused) / window)
    lengths = [length for _, length, _ in pauses]
    for key, per_mille in ("p50_ns", 500), ("p90_ns", 900), ("p99_ns", 990), ("p999_ns", 999):
        assert summary[key] == min(
            length for length in set(lengths)
            if 1000 * sum(other <= length for other in lengths) >= per_mille * count)


def test_longer_than(facts):
    threshold = scalar("SELECT duration_ns FROM pauses ORDER BY duration_ns DESC LIMIT 1 OFFSET 3")
    longest = column("SELECT duration_ns FROM pauses WHERE duration_ns > ?", threshold + 1)
    assert total(sites("--longer-than", f"{threshold + 1}ns"), "pause_ns") == sum(longest)


def test_since_and_until_split_the_history(facts):
    start = scalar("""SELECT min(start_ns) FROM collections JOIN stack_sites USING (stack_id)
                      WHERE function = 'Culprits.substrings'""")
    moment = f"{start - 100 - scalar('SELECT started_at FROM processes')}ns"
    before = 1 + facts["pairs"]["minor"]
    assert total(sites("--until", moment), "minor") == before
    assert total(sites("--since", moment), "minor") == facts["total"]["minor"] - before
    assert [row["kind"] for row in log("--until", moment)].count("minor") == before


def test_options_may_stand_before_the_source(facts):
    assert report("sites", "--by", "cause", DATABASE)["sites"] == sites("--by", "cause")


def test_follow_shows_new_collections_until_the_process_ends(debian):
    with under_run(debian.program("culprits")) as process:
        with subprocess.Popen([GCWHY, "log", "-p", str(process.pid), "--follow", "--json"],
                              stdout=subprocess.PIPE, env=environment()) as follower:
            first = json.loads(follower.stdout.readline())
            process.finish()
            *_, last = map(json.loads, follower.stdout)
    assert follower.returncode == 0
    assert first["kind"] == "minor" and "has ended" in last["notes"][-1]
