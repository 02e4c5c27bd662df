"""Sampled allocations against the bytes that a program with libgc counted itself."""

import pytest

from support.gcwhy import DATABASE, GCWHY, gcwhy, query, report, total
from support.processes import Process, facts_in

SITES = ("normal", "atomic", "large", "uncollectable", "grown", "typed", "gcj", "copied",
         "debugged", "indirect")


def by_function(rows):
    return {row["function"]: row for row in rows}


@pytest.mark.portable
def test_every_allocation_is_counted_exactly_in_a_core(libgc):
    with Process(GCWHY, "run", "--allocations=1", "--", libgc.program("allocates.c"), 1000) as run:
        answer = report("allocs", run.core(), "--sort", "live")
    rows = by_function(answer["sites"])
    for name in SITES:
        row = rows[name]
        assert {"bytes": row["bytes"], "live": row["live_bytes"], "line": row["line"]} \
            == run.facts[name], name
        assert row["samples"] == 1000
    assert rows["seed"]["live_bytes"] == 0
    assert rows["batched"]["bytes"] == run.facts["batched"]["bytes"]
    live = [row["live_bytes"] for row in answer["sites"]]
    assert live == sorted(live, reverse=True)
    assert any("GC_malloc_many" in note for note in answer["notes"])


def test_samples_estimate_the_bytes(libgc):
    result = gcwhy("record", "--allocations=200", "--", libgc.program("allocates.c"), 50_000)
    facts = facts_in(result.stdout)
    rows = by_function(query("SELECT * FROM allocation_sites"))
    for name in SITES:
        # The smallest site keeps 3,000 samples, for which this is five standard errors.
        assert rows[name]["bytes"] == pytest.approx(facts[name]["bytes"], rel=0.1), name
        assert rows[name]["live_bytes"] == pytest.approx(facts[name]["live"], rel=0.1), name


def test_new_is_charged_to_its_caller(libgc):
    result = gcwhy("record", "--allocations=1", "--", libgc.program("shapes.cpp"))
    sketch = facts_in(result.stdout)["sketch"]
    assert total(report("allocs", DATABASE)["sites"], "bytes", line=sketch["line"],
                 function="shop::sketch(unsigned int)") == sketch["bytes"]


def test_the_samples_of_real_programs_add_up_to_libgcs_total(host):
    gcwhy("record", "--allocations=8K", "--", *host.command(100), env={"HOME": "."})
    [allocated] = query("SELECT value FROM counters WHERE name = 'total_bytes'")
    assert report("allocs", DATABASE)["summary"]["bytes"] \
        == pytest.approx(allocated["value"], rel=0.1)


@pytest.mark.unsanitized
def test_samples_past_the_capacity_are_counted(debian_libgc):
    objects = 4_200_000
    gcwhy("record", "--allocations=1", "--", debian_libgc.program("big_heap.c"), objects)
    answer = report("allocs", DATABASE, status=3)
    [sampling] = query("SELECT * FROM sampling")
    assert sampling["untracked_samples"] == objects + 1 - 2**22
    assert answer["summary"]["live_bytes"] + sampling["untracked_bytes"] \
        == answer["summary"]["bytes"]
    assert "lower bounds" in answer["warnings"][0]
