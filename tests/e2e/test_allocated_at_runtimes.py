"""In Ruby and OCaml, `top` names the line that allocated each holder's memory."""

import pytest

from support import lwt_shop
from support.gcwhy import GCWHY, report
from support.lwt_shop import line_of
from support.processes import Process, wait_until


def assert_names_each_line(process, source, least_share, is_estimate):
    holders = {row["name"]: row for row in report("top", *source)["holders"]}
    for name, facts in process.facts.items():
        site = holders[name]["allocated_at"][0]
        assert (site["line"], site["is_estimate"]) == (facts["line"], is_estimate), name
        assert site["share"] >= least_share, name


def test_sampled_buffers_count_for_the_holders_of_their_objects(ruby):
    """A holder of small objects has over 1,000 samples, so the bound is five standard errors."""
    command = ruby.command("origins", options=["--disable-gems"])
    with Process(GCWHY, "run", "--allocations=4K", "--", *command) as process:
        assert_names_each_line(process, ["-p", process.pid], 0.75, is_estimate=1)


def test_traced_lines_are_not_added_to_the_samples(debian_ruby):
    command = debian_ruby.command("origins", "traced", options=["--disable-gems"])
    with Process(GCWHY, "run", "--allocations", "--", *command) as process:
        assert_names_each_line(process, [process.core()], 0.95, is_estimate=0)


@pytest.mark.slow
@pytest.mark.unsanitized
def test_each_leak_of_an_lwt_server_has_its_line(tool):
    with Process(GCWHY, "run", "--allocations=64K", "--", *lwt_shop.build(tool("dune"))) as process:
        lwt_shop.load(20_000)
        process.advance()
        wait_until(lambda: process.state == "S")
        core = process.core()
    sites = [row["allocated_at"][0] for row in report("top", core)["holders"][:3]]
    assert {(site["file"], site["line"]) for site in sites} \
        == {(file, line_of(file, text)) for file, text in [("lib/prices.ml", "String.make"),
                                                           ("lib/server.ml", "Bytes.make"),
                                                           ("lib/journal.ml", "String.make")]}
