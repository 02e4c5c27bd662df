"""On a real Lwt server, the reports point at the leaks in the server's own modules."""

import re

import pytest

from support import lwt_shop
from support.gcwhy import gcwhy, report, source_type_share
from support.lwt_shop import line_of
from support.processes import Process, run, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

REQUESTS = 20_000


def test_three_leaks_are_found_in_the_servers_own_modules(tool):
    with Process(*lwt_shop.build(tool("dune"), "@check")) as process:
        lwt_shop.load(REQUESTS)
        process.advance()
        wait_until(lambda: process.state == "S")
        core = process.core()
    gcwhy("export", core, "-o", "heap.db")
    callback = ("closure Shop.Server.answer.(fun) "
                f"server.ml:{line_of('lib/server.ml', 'on_success')}")
    main = f"Main (bin/main.ml:{line_of('bin/main.ml', 'until_closed')}) calling Lwt_main.run"

    for source in core, "heap.db":
        holders = report("top", source)["holders"][:5]
        for start, bytes_per_request in [
                (r"Shop\.Prices\.Quotes\.results$", 500),
                (r"Shop\.Journal\.replica$", 300),
                (re.escape(main), 400)]:
            holder = next(row for row in holders if re.match(start, row["name"]))
            assert holder["retained_size"] >= REQUESTS * bytes_per_request
        assert (holder["closure"], holder["closure_count"]) == (callback, REQUESTS)

        diagnoses = " ".join(row["diagnosis"] for row in report("explain", source)["findings"][:3])
        assert all(name in diagnoses for name in ("Quotes.results", "Journal.replica", main))

        [path] = report("why", source, "--type", callback, "--limit", 1)["paths"]
        assert path["root"]["name"].startswith(main)
        assert path["steps"][-1]["type"] == callback and len(path["steps"]) <= 10


def test_a_stripped_server_has_the_names_of_its_leaks_and_types(tool):
    program, socket = lwt_shop.build(tool("dune"), "@check")
    run("strip", program, "-o", "lwt_shop/server")
    with Process("lwt_shop/server", socket) as process:
        lwt_shop.load(REQUESTS // 4)
        process.advance()
        wait_until(lambda: process.state == "S")
        gcwhy("export", process.core(), "-o", "heap.db")
    leaks = [row.get("closure") or row["name"] for row in report("top", "heap.db")["holders"][:3]]
    assert sorted(leak.split(" #")[0] for leak in leaks) == [
        "Shop.Journal.replica", "Shop.Prices.Quotes.results", "closure Shop.Server.answer.(fun)"]
    assert source_type_share("heap.db") >= 0.9
