"""`record -p --allocations`, which samples a running process only for as long as it records."""

import time
from pathlib import Path

import pytest

from support.boehm import STATIC_LIBGC
from support.gcwhy import DATABASE, GCWHY, gcwhy, refusal, report, scalar, total, under_run
from support.processes import Process, wait_until
from support.services import (MODES, Service, assert_unharmed, recorded_pids, recording,
                              start_recording)

SAMPLING = "--allocations=1K"  # a request keeps over 4,500 samples: 10% is six standard errors
LEASE_SECONDS = 5


def command(service):
    if service.language == "libgc":
        if service.runtime is STATIC_LIBGC:
            pytest.skip("a static libgc cannot be sampled")
        return [service.runtime.program("on_request.c")]
    return service.runtime.command("on_request")


def keep(process):
    process.advance(b"k")
    return process.facts["keep"]["bytes"]


def live_bytes(*source, status=0):
    rows = report("allocs", *source, "--under", "*keep_cells", "--by", "function",
                  status=status)["sites"]
    return total(rows, "live_bytes")


def samples(process):
    sql = "SELECT sum(samples) AS samples FROM stack_allocations"
    return report("sql", "-p", process.pid, sql, status=None)["rows"][0]["samples"]


def test_it_samples_while_it_records_and_follows_the_samples_afterwards(service):
    with Process(*command(service)) as process:
        keep(process)
        with recording(process.pid, SAMPLING, "--heap"):
            kept = keep(process)
        assert live_bytes(DATABASE) == pytest.approx(kept, rel=0.1)
        assert any("record -p" in note for note in report("allocs", DATABASE)["notes"])
        [site, *_] = report("top", DATABASE)["holders"][0]["allocated_at"]
        assert site["share"] == pytest.approx(0.5, rel=0.15)

        taken = samples(process)
        keep(process)
        assert samples(process) == taken
        [warning] = report("allocs", "-p", process.pid, status=3)["warnings"]
        assert "record -p" in warning
        [site, *_] = report("top", "-p", process.pid)["holders"][0]["allocated_at"]
        assert site["bytes"] == pytest.approx(kept, rel=0.1)
        process.advance(b"d")
        assert live_bytes("-p", process.pid, status=3) < kept / 20
        assert process.finish() == 0


def test_a_later_recording_adds_its_samples(debian_service):
    with under_run(*command(debian_service)) as process:
        kept = 0
        for option in SAMPLING, "--allocations=512":
            with recording(process.pid, option):
                kept += keep(process)
            keep(process)
        assert live_bytes(DATABASE) == pytest.approx(kept, rel=0.1)
        assert scalar("SELECT interval_bytes FROM sampling") == 512


@pytest.mark.unsanitized
@pytest.mark.slow
def test_the_lease_lasts_while_gcwhy_runs_and_ends_once_it_is_killed(debian_service):
    with Process(*command(debian_service)) as process:
        with start_recording(process.pid, SAMPLING) as recorder:
            wait_until(recorded_pids)
            process.advance(b"f")
            time.sleep(LEASE_SECONDS + 1)
            kept = keep(process)
            recorder.kill()
        assert live_bytes("-p", process.pid) == pytest.approx(kept, rel=0.1)
        taken = samples(process)
        time.sleep(LEASE_SECONDS)
        keep(process)
        assert samples(process) == taken


def test_workers_that_run_already_are_sampled(debian_service):
    with Process(*command(debian_service)) as process:
        master = process.pid
        process.advance(b"f")
        with recording(master, SAMPLING):
            wait_until(lambda: process.pid in recorded_pids())
            kept = keep(process)
    assert live_bytes(DATABASE, "--process", process.pid) == pytest.approx(kept, rel=0.1)


def test_sampling_from_the_start_stays(debian_service):
    with Process(GCWHY, "run", SAMPLING, "--", *command(debian_service)) as process:
        gcwhy("record", "-p", process.pid, "--allocations", "--duration", "1ms")
        kept = keep(process)
        assert live_bytes("-p", process.pid) == pytest.approx(kept, rel=0.1)


@pytest.mark.parametrize("mode", MODES)
def test_a_busy_process_is_unharmed(service, mode):
    command(service)
    with Process(*service.command(mode)) as process:
        for _ in range(2):
            with recording(process.pid, "--allocations=4K"):
                process.advance()
                process.advance()
        assert_unharmed(process)
    assert scalar("SELECT sum(samples) FROM stack_allocations") > 0


@pytest.mark.parametrize("chosen", [Service("libgc", STATIC_LIBGC)], indirect=True, ids=str)
def test_a_runtime_that_cannot_be_sampled_is_refused_untouched(chosen):
    with Process(*chosen.command("sleep")) as process:
        assert "Leave --allocations out" in refusal("record", "-p", process.pid, "--allocations")
        assert "gcwhy" not in Path(f"/proc/{process.pid}/maps").read_text().replace(
            str(chosen.command("sleep")[0]), "")
    assert not Path(DATABASE).exists()


def test_a_ractor_from_before_the_attach_is_noticed(ruby):
    with Process(*ruby.command("on_request")) as process:
        process.advance(b"r")
        attach = ["record", "-p", process.pid, SAMPLING, "--duration", "1ms"]
        if ruby.series < (4, 0):
            assert "Ractor" in refusal(*attach)
        else:
            gcwhy(*attach)


def test_sampling_that_has_stopped_for_good_is_refused(debian_ruby):
    with Process(*debian_ruby.command("on_request")) as process:
        with recording(process.pid, SAMPLING):
            keep(process)
            process.advance(b"r")
        assert "Ractor" in refusal("record", "-p", process.pid, SAMPLING, "--duration", "1ms")


def test_one_recording_does_not_end_the_sampling_of_another(c_service):
    with Process(*command(c_service)) as process, recording(process.pid, SAMPLING):
        gcwhy("record", "-p", process.pid, SAMPLING, "--duration", "1ms", "-o", "short.db")
        kept = keep(process)
        assert live_bytes("-p", process.pid) == pytest.approx(kept, rel=0.1)


def test_a_shorter_interval_holds_at_once(c_service):
    with Process(*command(c_service)) as process:
        with recording(process.pid, "--allocations=1000G"):
            keep(process)
        with recording(process.pid, SAMPLING):
            kept = keep(process)
    assert live_bytes(DATABASE) == pytest.approx(kept, rel=0.1)


def test_a_ruby_buffer_that_grows_afterwards_stays_live(debian_ruby):
    script = '$log = +""; loop { Probe.ready; $log << "x" * 5_000_000 }'
    with Process(*debian_ruby.evaluate(script)) as process:
        with recording(process.pid, SAMPLING):
            process.advance()
        for _ in range(4):
            process.advance()
        [site] = report("top", "-p", process.pid)["holders"][0]["allocated_at"]
    assert site["bytes"] >= 5_000_000


def test_ruby_is_sampled_if_it_was_marking_at_the_attach(debian_ruby):
    script = """Array.new(500_000) { Object.new }
                GC.start(immediate_mark: false, immediate_sweep: false)
                def keep_cells = Array.new(100_000) { Object.new }
                Probe.ready; $kept = keep_cells; GC.start; Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process, recording(process.pid, SAMPLING):
        process.advance()
    assert live_bytes(DATABASE) == pytest.approx(100_000 * (40 + 8), rel=0.1)


def test_work_in_at_exit_handlers_is_not_missed_in_silence(debian_ruby):
    script = "at_exit { GC.start }; Probe.ready; 1000.times { Object.new }"
    with Process(*debian_ruby.evaluate(script)) as process:
        with recording(process.pid, SAMPLING) as recorder:
            process.finish()
            recorder.wait()
    [warning] = report("allocs", DATABASE, status=3)["warnings"]
    assert "at_exit" in warning
