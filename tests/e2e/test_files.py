"""A core needs its program's files: it finds them when told where, and refuses the wrong ones."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from support.gcwhy import DATABASE, gcwhy, refusal, report, total, under_record, under_run
from support.processes import Process


def core_of_copy(program, take_core=Process.core):
    """Runs a copy named ./app. Returns its core, and the minor collections of Culprits.pairs."""
    shutil.copy(program, "app")
    with under_run("./app") as process:
        return take_core(process), process.facts["pairs"]["minor"]


def collections_of_pairs(*source):
    return total(report("sites", *source)["sites"], "minor", function="Culprits.pairs")


def test_a_moved_executable(native, take_core):
    core, expected = core_of_copy(native.program("culprits"), take_core)
    os.rename("app", "elsewhere")
    message = refusal("sites", core)
    assert os.path.abspath("app") in message and "--exe" in message
    assert collections_of_pairs(core, "--exe", "elsewhere") == expected


def test_a_changed_executable(native, take_core):
    core, expected = core_of_copy(native.program("culprits"), take_core)
    shutil.copy(native.program("causes"), "app")
    message = refusal("sites", core)
    assert "changed" in message and "--exe" in message
    assert "causes" in refusal("sites", core, "--exe", native.program("causes"))
    assert collections_of_pairs(core, "--exe", native.program("culprits")) == expected


def test_a_changed_executable_without_a_build_id(debian):
    anonymous = replace(debian, flags=("-g", "-ccopt", "-Wl,--build-id=none"))
    core, _ = core_of_copy(anonymous.program("culprits"))
    shutil.copy(anonymous.program("causes"), "app")
    assert "changed" in refusal("sites", core)


def test_changed_bytecode_lends_no_names(bytecode):
    core, _ = core_of_copy(bytecode.program("culprits"))
    shutil.copy(bytecode.program("causes"), "app")
    result = gcwhy("sites", core, status=None)
    assert result.returncode in (1, 3)
    assert "Causes" not in result.stdout and "app" in result.stderr


def test_a_sysroot(debian):
    shutil.copy(debian.program("culprits"), "app")
    with under_run("./app") as process:
        mappings = Path(f"/proc/{process.pid}/maps").read_text().split()
        core = process.core()
    for path in {word for word in mappings if os.path.isfile(word)}:
        os.makedirs(f"root{os.path.dirname(path)}", exist_ok=True)
        shutil.copy(path, f"root{path}")
    os.unlink("app")
    assert collections_of_pairs(core, "--sysroot", "root") == process.facts["pairs"]["minor"]


def test_a_live_process_whose_executable_was_replaced(native):
    shutil.copy(native.program("culprits"), "app")
    with under_run("./app") as process:
        os.replace(shutil.copy(native.program("causes"), "new"), "app")
        assert collections_of_pairs("-p", process.pid) == process.facts["pairs"]["minor"]


def test_a_child_forked_after_a_redeploy_is_not_named_from_the_new_file(bytecode):
    shutil.copy(bytecode.program("prefork"), "app")
    with under_record("./app") as process:
        os.replace(shutil.copy(bytecode.program("causes"), "new"), "app")
        assert process.finish() == 0
    result = gcwhy("sites", DATABASE, status=3)
    assert "Causes" not in result.stdout and "changed" in result.stderr
