"""Measures one run's pauses twice: with gcwhy, and with OCaml 5's own Runtime_events."""

from support.gcwhy import query, record, scalar
from support.ocaml import runtime_parameters
from support.processes import facts_in, run

# The default minor heap makes pauses long, and an event ring of 2^20 words holds the whole run.
TRACING = {"OCAML_RUNTIME_EVENTS_START": "1", "OCAML_RUNTIME_EVENTS_PRESERVE": "1",
           **runtime_parameters("s=256k", "e=20")}


def pause_ratios(compiler, domains):
    """For each domain, gcwhy's total pause time over the runtime's."""
    record(compiler.program("busy_domains"), domains, env=TRACING)
    pid = scalar("SELECT pid FROM processes")
    facts = facts_in(run(compiler.program("event_spans"), pid).stdout)
    assert facts["events"]["lost"] == 0
    assert scalar("SELECT lost_events FROM processes") == 0
    rows = query("SELECT domain, sum(duration_ns) AS ns FROM pauses GROUP BY domain")
    return {row["domain"]: row["ns"] / facts["ns"][str(row["domain"])] for row in rows}
