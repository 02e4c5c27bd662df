"""Systhreads, domains and effects."""

import json

import pytest

from support.gcwhy import column, gcwhy, query, record, recorded_counts, report, scalar, total
from support.gcwhy import functions_by_thread, gdb, under_record, values_by_name
from support.ocaml import exit_statistics, runtime_parameters
from support.processes import Process, facts_in
from support.runtime_events import pause_ratios
from support.stacks import expected_stack, explicit_stack, program_frames


def test_each_systhread_is_charged_its_own_collections(compiler):
    result = gcwhy("record", "--", compiler.program("systhreads"),
                   env=runtime_parameters("v=0x400"))
    assert recorded_counts()["minor"] == exit_statistics(result.stderr)["minor_collections"]
    for name, facts in facts_in(result.stdout).items():
        assert column("""SELECT DISTINCT thread FROM collections JOIN stack_sites USING (stack_id)
                         WHERE function = ?""", f"Systhreads.{name}") == [facts["thread"]]


def test_blocked_systhreads_have_their_stacks(compiler):
    with Process(compiler.program("systhreads")) as process:
        stacks = functions_by_thread([process.core()])
    for name, facts in process.facts.items():
        assert {"Systhreads.block", f"Systhreads.{name}"} <= set(stacks[facts["thread"]])
    assert "Systhreads" in stacks[process.pid]


def test_a_collection_is_charged_to_the_domain_that_triggered_it(multicore):
    facts = record(multicore.program("bystander"))
    triggers = query("""SELECT DISTINCT function, line, thread
                        FROM collections JOIN stack_sites USING (stack_id)
                        WHERE kind = 'minor' AND cause = 'allocation'""")
    assert triggers == [{"function": "Bystander.allocate", "line": facts["allocate"]["line"],
                         "thread": facts["allocate"]["thread"]}]


def test_each_domain_has_its_own_pause(multicore):
    facts = record(multicore.program("bystander"))
    collections = column("SELECT id FROM collections WHERE kind = 'minor' AND cause = 'allocation'")
    assert len(collections) > 40
    both = [{"domain": 0, "thread": facts["spin"]["thread"], "cause": "remote"},
            {"domain": facts["allocate"]["domain"], "thread": facts["allocate"]["thread"],
             "cause": "allocation"}]
    pauses = [query("SELECT domain, thread, cause FROM pauses WHERE collection_id = ? ORDER BY 1",
                    collection) for collection in collections]
    # A domain may still be in an earlier pause, which then spans this collection too.
    assert pauses.count(both) >= 0.9 * len(collections)
    assert all(pause in both for some in pauses for pause in some)


def test_each_domain_has_its_stack(multicore):
    with Process(multicore.program("bystander")) as process:
        threads = report("stack", process.core())["threads"]
    domains = {frame["function"]: thread["domain"]
               for thread in threads for frame in thread["frames"]}
    assert domains["Bystander.spin"] == 0
    assert domains["Bystander.work"] == process.facts["allocate"]["domain"]


@pytest.mark.unsanitized
def test_the_interpreters_stack_is_whole_just_after_a_c_call(bytecode):
    program = bytecode.compile("calls", b"""let inner () = Sys.time () +. 1.
        let outer () = inner () +. 1.
        let () = ignore (outer ())""")
    *_, stack = gdb(["break caml_sys_time", "run", "finish", "gc-stack --json"],
                    "--args", bytecode.ocaml.tool("ocamlrun"), program)
    [thread] = json.loads(stack)["threads"]
    assert [frame["function"] for frame in thread["frames"]][:2] == ["Calls.inner", "Calls.outer"]


def test_busy_domains_count_each_collection_once(multicore):
    facts = record(multicore.program("busy_domains"), 2, env=runtime_parameters("s=256k"))
    assert recorded_counts() == facts["total"]
    # While a domain is blocked, its backup thread collects for it.
    assert scalar("SELECT count(DISTINCT thread) FROM collections WHERE cause = 'allocation'") >= 2


@pytest.mark.parametrize("domains", [1, 2])
def test_pause_time_agrees_with_runtime_events(multicore, domains):
    # On a busy machine, the scheduler may take the processor between the two tools' clocks.
    attempts = (pause_ratios(multicore, domains) for _ in range(8))
    assert {domain: pytest.approx(1, abs=0.1) for domain in range(domains)} in attempts


def test_census_and_counters_include_a_joined_domain(multicore):
    with Process(multicore.program("joined")) as process:
        orphaned = report("heap", "-p", process.pid)["types"]
        process.advance()
        core = process.core()
    facts = process.facts
    assert total(orphaned, "count", type="float") >= facts["orphans"]["floats"]
    assert total(report("heap", core)["spaces"], "count", space="major") \
        == facts["heap"]["live_blocks"]
    assert values_by_name(report("stats", core)["counters"], facts["counters"]) == facts["counters"]


def test_stacks_go_through_a_fiber(multicore):
    with under_record(multicore.program("fiber")) as process:
        [thread] = report("stack", "-p", process.pid)["threads"]
        assert process.finish() == 0
    assert program_frames(thread["frames"]) == expected_stack(process.output)
    assert program_frames(explicit_stack()) == expected_stack(process.output)
