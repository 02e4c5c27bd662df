"""On a real Lwt server, the reports point at the leaks in the server's own modules."""

import re

import pytest

from support import lwt_shop
from support.gcwhy import gcwhy, report
from support.lwt_shop import line_of
from support.processes import Process, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

REQUESTS = 20_000


def test_three_leaks_are_found_in_the_servers_own_modules(tool):
    with Process(*lwt_shop.build(tool("dune"))) as process:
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
                (rf"Shop\.Prices field \d+ \(lib/prices.ml:{line_of('lib/prices.ml', 'Memo.')}\)",
                 500),
                (r"Shop\.Journal field \d+ \(lib/journal.ml:\d+\)", 300),
                (re.escape(main), 400)]:
            holder = next(row for row in holders if re.match(start, row["name"]))
            assert holder["retained_size"] >= REQUESTS * bytes_per_request
        assert (holder["closure"], holder["closure_count"]) == (callback, REQUESTS)

        [path] = report("why", source, "--type", callback, "--limit", 1)["paths"]
        assert path["root"]["name"].startswith(main)
        assert path["steps"][-1]["type"] == callback and len(path["steps"]) <= 10
