"""An installation works wherever it is moved."""

import json
import os

import pytest

from support.gcwhy import BUILD, gdb, recorded_counts, total
from support.processes import Process, facts_in, run

pytestmark = pytest.mark.unsanitized


@pytest.fixture(params=["moved", "moved with spaces"])
def installed(request, directory):
    run("cmake", "--install", BUILD, "--prefix", directory / "prefix")
    os.renames("prefix", request.param)
    return directory / request.param / "bin" / "gcwhy"


def test_record_through_a_symbolic_link(debian, installed):
    os.symlink(installed, "link")
    result = run("./link", "record", "--", debian.program("culprits"))
    assert recorded_counts() == facts_in(result.stdout)["total"]


def test_run_and_gdb(debian, installed):
    program = debian.program("culprits")
    with Process(installed, "run", "--", program) as process:
        with open(f"/proc/{process.pid}/maps") as mappings:
            assert str(BUILD) not in mappings.read()
        core = process.core()
    [sites] = gdb(["gc-sites --json"], program, core, executable=installed)
    assert total(json.loads(sites)["sites"], "minor") == process.facts["total"]["minor"]
