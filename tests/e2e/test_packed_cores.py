"""A compressed or piped core gives the plain one's answers, and leaves nothing behind."""

import os
import re
import resource
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support.cores import Core, HEADER, E_PHOFF
from support.gcwhy import DATABASE, GCWHY, gcwhy, record, refusal, report
from support.processes import TIMEOUT, environment, run, wait_until
from support.subjects import answers, assert_right_or_marked

PACKERS = {"zstd": ["zstd"], "lz4": ["lz4"], "xz": ["xz", "-0"], "gzip": ["gzip", "-1"]}


def pack(core, packer):
    with open(core, "rb") as plain, open("packed", "wb") as packed:
        subprocess.run(PACKERS[packer], stdin=plain, stdout=packed, check=True)
    return Path("packed")


def through_pipe(path, *arguments, **options):
    return run("sh", "-c", f'cat {path} | "$@"', "-", GCWHY, *arguments, **options)


def test_each_format(subject, core):
    expected = report("top", core)
    for packer in PACKERS:
        answer = report("top", pack(core, packer), env={"TMPDIR": "lib"})
        assert answer["holders"] == expected["holders"], packer
    assert answers("packed") == answers(core) and len(os.listdir("lib")) == 1


def test_a_pipe(subject, core):
    expected = gcwhy("top", core).stdout
    assert through_pipe(core, "top", "-").stdout == expected
    assert through_pipe(pack(core, "zstd"), "top", "/dev/stdin").stdout == expected
    assert "taken at   -" in through_pipe(core, "stats", "-").stdout
    with open(core) as file:
        assert gcwhy("top", "-", input=None, stdin=file).stdout == expected


def test_the_unpacked_file_is_private_nameless_and_sparse(c_subject, core):
    content = core.read_bytes()
    with subprocess.Popen([GCWHY, "top", "-"], env=environment({"TMPDIR": "."}),
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as reader:
        reader.stdin.write(content + bytes(8 << 20))
        reader.stdin.flush()
        [link] = [each for each in Path(f"/proc/{reader.pid}/fd").iterdir()
                  if "gcwhy-" in Path(os.readlink(each)).name]
        wait_until(lambda: link.stat().st_size > len(content) // 2)
        status = link.stat()
        reader.stdin.close()
        assert reader.wait(TIMEOUT) == 0
    assert stat.S_IMODE(status.st_mode) == 0o600 and status.st_nlink == 0
    assert status.st_blocks * 512 < 1.1 * len(Core(core).filled_pages()) * 4096 + (64 << 10)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_download_that_broke_off(c_subject, core, packer):
    expected = answers(core)
    packed = pack(core, packer)
    for share in (0.9, 0.01):
        os.truncate(packed, int(packed.stat().st_size * share))
        assert_right_or_marked(expected, "cut short", packed)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_flipped_bit_gives_no_wrong_answer(c_subject, core, packer):
    expected = gcwhy("heap", core).stdout
    whole = pack(core, packer).read_bytes()
    for at in range(len(whole) // 4, len(whole), len(whole) // 4):
        Path("packed").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:])
        result = gcwhy("heap", "packed", status=None)
        assert re.search("damaged|cut short", result.stderr) or result.stdout == expected


def test_a_pipe_that_stalls_can_be_interrupted():
    with subprocess.Popen([GCWHY, "export", "-", "-o", "heap.db"], env=environment(),
                          stdin=subprocess.PIPE) as reader:
        wait_until(lambda: Path(f"/proc/{reader.pid}/syscall").read_text().startswith("0 "))
        reader.terminate()
        assert reader.wait(TIMEOUT) == -signal.SIGTERM and os.listdir() == []


def test_what_is_no_core_is_refused_without_being_unpacked(debian):
    endless = run("sh", "-c", 'zstd < /dev/zero | "$@"', "-", GCWHY, "top", "-", status=1)
    assert "standard input is not a core" in endless.stderr
    assert "empty" in refusal("top", "-")
    record(debian.program("causes"))
    assert "database" in refusal("sites", pack(DATABASE, "gzip"))


def test_the_limit_on_size(c_subject, core):
    edited = Core(core)
    [table] = edited.unpack("Q", E_PHOFF)
    HEADER.pack_into(edited.bytes, table + HEADER.size,
                     *edited.segments[1]._replace(offset=1 << 40, file_size=4096))
    assert "more than 1 TiB" in refusal("top", pack(core, "lz4"))


def test_no_room_to_unpack(c_subject, core):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    packed = pack(core, "zstd")
    assert "TMPDIR" in refusal("top", packed, env={"TMPDIR": "missing"})
    assert "TMPDIR" in refusal("top", packed, preexec_fn=limit_files)
