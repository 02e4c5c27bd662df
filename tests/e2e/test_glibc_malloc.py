"""What gcwhy reads of glibc's malloc, against the program's own mallinfo2."""

import pytest

from support.cores import WORD, Core
from support.gcwhy import report
from support.glibc import flags_for_glibc_of, mallocs

pytestmark = pytest.mark.usefixtures("debian_libgc")
BLOCKS = 5000
RUN_CHUNK = 5008  # the size of each chunk in the program's run of equal blocks


def expected(process):
    """mallinfo2 counts as in use both the threads' caches and what others took with sbrk."""
    facts = process.facts["malloc"]
    return facts["used"] - facts["cached"] - facts["foreign"], facts["free"] + facts["cached"]


def totals(heap):
    assert heap["malloc"]["allocator"] == "glibc" and heap["malloc"]["is_read"]
    return heap["malloc"]["used_size"], heap["malloc"]["free_size"]


def check_totals(process, *source):
    heap = report("heap", *source)
    assert totals(heap) == expected(process)
    arenas = heap["malloc"]["arenas"]
    mapped = totals(heap)[0] - sum(each["used_size"] for each in arenas)
    assert mapped == process.facts["malloc"]["mapped"]
    return arenas


@pytest.mark.parametrize("threads, take_core", [
    (1, "kernel"), (1, "gcore"), (16, "kernel"),
    pytest.param(16, "gcore", marks=pytest.mark.slow),  # gcore writes 64 MiB for each arena
], indirect=["take_core"])
def test_a_process_and_its_core_agree_with_mallinfo(threads, take_core):
    with mallocs(threads, BLOCKS) as process:
        assert len(check_totals(process, "-p", process.pid)) == threads
        assert len(check_totals(process, take_core(process))) == threads


def test_arenas_outlive_their_threads():
    with mallocs(4, BLOCKS, "exit") as process:
        assert len(check_totals(process, "-p", process.pid)) == 4


def test_a_static_executable(static_libgc):
    with mallocs(2, BLOCKS, libgc=static_libgc, flags=["-static"]) as process:
        check_totals(process, "-p", process.pid)


def test_memory_that_the_program_took_with_sbrk_is_left_out():
    with mallocs(1, BLOCKS, "sbrk") as process:
        used, free = totals(report("heap", "-p", process.pid))
    assert (used, free) == (pytest.approx(expected(process)[0], abs=16), expected(process)[1])


def test_a_main_arena_in_pieces_gives_a_warning():
    with mallocs(1, BLOCKS, "blocked_brk") as process:
        assert "several pieces" in str(report("heap", "-p", process.pid, status=3)["warnings"])


def damaged_core(process, block, count=1):
    core = Core(process.core())
    for i in range(count):
        core[process.facts[block]["address"] + i * RUN_CHUNK - WORD] = 0x7878787878787878
    return core.path


@pytest.mark.damaged_input
def test_a_damaged_chunk_loses_only_itself_and_the_chunk_before():
    with mallocs(1, BLOCKS) as process:
        used, free = totals(report("heap", damaged_core(process, "run")))
    assert RUN_CHUNK <= sum(expected(process)) - used - free <= 2 * RUN_CHUNK


@pytest.mark.damaged_input
@pytest.mark.parametrize("block, count, lost", [("run", 500, "2.4 MiB"), ("mapped", 1, "2.0 MiB")])
def test_a_large_loss_gives_a_warning(block, count, lost):
    with mallocs(1, BLOCKS) as process:
        heap = report("heap", damaged_core(process, block, count), status=3)
    assert f"{lost} of malloc's memory is damaged" in str(heap["warnings"])
    assert totals(heap)[0] == pytest.approx(
        expected(process)[0] - float(lost.split()[0]) * 2**20, rel=0.01)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_busy_process_gives_no_warning(threads):
    with mallocs(threads, 100, "busy") as process:
        for _ in range(10):
            assert len(report("heap", "-p", process.pid)["malloc"]["arenas"]) == threads


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 16])
def test_a_newer_glibc(threads, take_core, tool):
    tool("apt-get")
    with mallocs(threads, BLOCKS, flags=flags_for_glibc_of("trixie")) as process:
        check_totals(process, "-p", process.pid)
        check_totals(process, take_core(process))
