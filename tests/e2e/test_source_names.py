"""OCaml's holders, types and fields have their names from the compiler's build files."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.gcwhy import GCWHY, census, gcwhy, gdb, refusal, report
from support.ocaml import SOURCES
from support.processes import Process, run

COUNT = 1000  # of each thing, as in main.ml

# The length of the list of strings that each global has in shop.ml.
LENGTHS = {"first": 101, "second": 102, "again (shadowed)": 103, "again": 104, "Plain.own": 105,
           "Plain.Inner.deep and others": 106, "Sealed.first": 107, "Sealed.second": 108,
           "Constrained.hidden": 109, "included": 110, "opened": 111, "Cache.log": 112,
           "Last.last": 113}


def build(compiler, *flags, directory="build", name="main"):
    if not Path(directory).exists():
        shutil.copytree(SOURCES / "typed", directory)
    compiler.ocaml.run_tool("ocamlopt", "-g", *flags, "-I", "+unix", "unix.cmxa", "shop.mli",
                            "shop.ml", "main.ml", "-o", name, cwd=directory)
    return Path(directory, name).resolve()


def core_of(program):
    with Process(program) as process:
        return process.core()


def stripped_copy(program):
    Path("deployed").mkdir()
    run("strip", program, "-o", "deployed/main")
    return Path("deployed/main").resolve()


def lists_in(top):
    """Maps the length of a list of strings to the name of its holder, without `Shop.`."""
    return {(row["retained_count"] - 1) / 2: row["name"].removeprefix("Shop.")
            for row in top["holders"] if row["name"].startswith("Shop")}


def test_holders_types_and_fields_have_their_names(native):
    core = core_of(build(native, "-bin-annot"))
    env = native.ocaml.environment

    lists = lists_in(report("top", core, "--limit", 0, env=env))
    assert {lists[length]: length for length in LENGTHS.values()} == LENGTHS

    counts = {name: row["count"] for name, row in census(core, "--limit", 0, env=env).items()}
    expected = {"Shop.order": 2 * COUNT, "Shop.line": 7 * COUNT, "Shop.line list": 6 * COUNT,
                "Shop.status": 2 * COUNT, "Shop.order array": 1, "Shop.basket": 1,
                "Shop.order Shop.Cache.Map.t": COUNT, "Shop.point": COUNT,
                "(int, Shop.wrapped) Hashtbl.bucketlist": COUNT, "Shop.tree": COUNT,
                "Shop.tree * Shop.tree": COUNT, "Shop.line Shop.tagged": COUNT, "Shop.any": COUNT,
                "Shop.unused list": 2 * COUNT, "Shop.unused": None, "Shop.hidden": None,
                "Shop.flags": None, "char array": None, "Shop.Keys.t": COUNT,
                "Shop.Keys.(argument).t": COUNT}
    assert {name: counts.get(name) for name in expected} == expected

    paths = report("why", core, "--type", "Shop.line list", env=env)["paths"]
    assert {".orders", ".lines"} <= {step["label"] for path in paths for step in path["steps"]}

    # The compiler gives this value a field of Shop, but never stores it there.
    assert "Shop.Exact.hidden" in refusal("show", core, "Shop.Exact.hidden", env=env, status=2)


def test_a_stripped_copy_needs_its_build_and_diff_matches_it_without(debian):
    with Process(stripped_copy(build(debian, "-bin-annot"))) as process:
        core = process.core()
    assert "--build DIR" in gcwhy("top", core).stdout
    assert "--build DIR" in refusal("show", core, "Shop.first", status=2)
    assert "--build DIR" in refusal("why", core, "--type", "Shop.order")
    assert "names no directory" in refusal("why", core, "Shop.first", "--build", "typo", status=2)
    gcwhy("export", core, "-o", "untyped.db")
    gcwhy("export", core, "-o", "typed.db", "--build", "build")

    assert "Did you mean Shop.order?" in refusal("why", "typed.db", "--type", "order")
    assert "--build" not in refusal("why", "typed.db", "Shop.typo", status=2)

    for pair in ("untyped.db", "typed.db"), ("typed.db", "untyped.db"):
        changes = report("diff", *pair)
        # In OCaml 5, types split a function off a shared submodule of Stdlib.Domain.
        moved = [row for row in changes["holders"] if not row["name"].startswith("Domain.")]
        assert (moved, changes["types"]) == ([], [])
        assert sum(row["size_change"] for row in changes["holders"]) == 0
    old, new = (report("top", each)["holders"][0] for each in ("untyped.db", "typed.db"))
    assert old["name"].startswith("Shop field ") and new["name"] == "Shop.Cache.store"
    for name in old["name"], old["name"].split(" (")[0], "Shop.Cache":
        assert report("why", "typed.db", name)["steps"][-1]["address"] == old["address"]


def test_record_stores_the_names(debian):
    program = stripped_copy(build(debian, "-bin-annot"))
    gcwhy("record", "--heap", "--build", "build", "-o", "one.db", "--", program)
    gcwhy("record", "--heap", "--build", "build", "-o", "two.db", "--", program, input="\n")
    changes = report("diff", "one.db", "two.db", "--limit", 0)
    assert changes["holders"][0]["name"] == "Shop.Cache.store"
    assert {row["name"]: row["count_change"] for row in changes["types"]}["Shop.order"] == 2 * COUNT


@pytest.mark.slow
@pytest.mark.unsanitized
def test_gdb_takes_the_build(debian):
    program = stripped_copy(build(debian, "-bin-annot"))
    [top] = gdb(["gc-top --json --build build"], program, core_of(program))
    assert json.loads(top)["holders"][0]["name"] == "Shop.Cache.store"


def swap_two_hidden_values(source):
    first, second = "let first = strings 101\n", "let second = strings 102\n"
    assert first + second in source.read_text()
    source.write_text(source.read_text().replace(first + second, second + first))


def assert_warns_and_names_nothing_hidden(core, *options):
    top = report("top", core, "--limit", 0, *options, status=3)
    assert "are not those of this executable" in top["warnings"][0]
    lists = lists_in(top)
    assert lists[101].startswith("Shop field ") and lists[102].startswith("Shop field ")
    assert "are not those of this" in refusal("show", core, "Shop.first", *options, status=2)


def test_a_later_build_gives_a_warning_and_no_wrong_name(debian):
    # With -opaque, as under dune, the edit changes none of the digests in the executable.
    core = core_of(stripped_copy(build(debian, "-bin-annot", "-opaque")))
    swap_two_hidden_values(Path("build/shop.ml"))
    build(debian, "-bin-annot", "-opaque")
    assert_warns_and_names_nothing_hidden(core, "--build", "build")


@pytest.mark.slow
@pytest.mark.parametrize("folder, name", [("project/_build/default", "main.exe"),
                                          ("project", "main.native")])
def test_a_fresh_copy_of_the_old_executable_does_not_vouch_for_a_build(debian, folder, name):
    place = {"directory": folder, "name": name}
    program = stripped_copy(build(debian, "-bin-annot", "-opaque", **place))
    core = core_of(program)
    swap_two_hidden_values(Path(folder, "shop.ml"))
    build(debian, "-bin-annot", "-opaque", **place)
    copy = shutil.copy(program, "project/server" if "_build" in folder else "server")
    assert_warns_and_names_nothing_hidden(core, "--build", "project", "--exe", copy)


@pytest.mark.slow
def test_a_build_without_annotations_leaves_stale_ones(debian):
    build(debian, "-bin-annot")
    swap_two_hidden_values(Path("build/shop.ml"))
    assert_warns_and_names_nothing_hidden(core_of(build(debian)))


@pytest.mark.slow
def test_a_source_outside_the_build_may_have_changed(debian):
    core = core_of(stripped_copy(build(debian, "-opaque")))
    shutil.move("build/shop.ml", "shop.ml")
    swap_two_hidden_values(Path("shop.ml"))
    shutil.copy("build/shop.mli", "shop.mli")
    debian.ocaml.run_tool("ocamlc", "-bin-annot", "-opaque", "-I", "build", "-c", "-o",
                          "build/shop.cmo", "shop.ml", cwd=".")
    assert_warns_and_names_nothing_hidden(core, "--build", "build")


@pytest.mark.slow
def test_the_cache_tells_apart_builds_with_equal_times(debian):
    for is_edited in False, True:
        if is_edited:
            swap_two_hidden_values(Path("build/shop.ml"))
        program = build(debian, "-bin-annot", "-opaque")
        for path in Path("build").iterdir():
            os.utime(path, (1, 1))  # as in a reproducible archive
        lists = lists_in(report("top", core_of(program), "--limit", 0))
        assert (lists[101], lists[102]) == ("first", "second")


@pytest.mark.slow
def test_the_cache_notices_a_library_that_is_installed_later(debian):
    library = build(debian, "-bin-annot", directory="library").parent
    Path("app").mkdir()
    shutil.move(library / "main.ml", "app")
    debian.ocaml.run_tool("ocamlopt", "-bin-annot", "-I", library, "unix.cmxa", "shop.cmx",
                          "main.ml", "-o", "main", cwd="app")
    core = core_of(Path("app/main").resolve())
    shutil.move(library / "shop.cmt", "shop.cmt")
    assert "Shop.order" not in census(core, "--limit", 0)
    shutil.move("shop.cmt", library)
    assert "Shop.order" in census(core, "--limit", 0)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files to another user")
def test_another_users_files_are_read_only_on_request(debian):
    core = core_of(build(debian, "-bin-annot"))
    for path in Path("build").iterdir():
        os.chown(path, 54321, -1)
    result = gcwhy("top", core)
    assert "Shop.Cache.store" not in result.stdout and "belong to another user" in result.stdout
    assert "Shop.Cache.store" in gcwhy("top", core, "--build", "build").stdout
    assert "Shop.Cache.store" in gcwhy("top", core, env={"SUDO_UID": "54321"}).stdout


@pytest.mark.slow
@pytest.mark.parametrize("rebuilt", ["@default", "@check", "main.exe"])
def test_a_later_build_by_dune_gives_a_warning_and_no_wrong_name(debian, tool, rebuilt):
    def dune(*targets):
        run(tool("dune"), "build", "--root", "project", *targets, env={"DUNE_CACHE": "disabled"})

    shutil.copytree(SOURCES / "typed", "project")
    Path("project/dune-project").write_text("(lang dune 2.0)")
    Path("project/dune").write_text("(executable (name main) (libraries unix) (flags -w -a))")
    dune("@default", "@check")
    program = Path("project/_build/default/main.exe").resolve()
    core = core_of(stripped_copy(program))
    assert lists_in(report("top", core, "--limit", 0, "--build", "project"))[101] == "first"

    swap_two_hidden_values(Path("project/shop.ml"))
    dune(rebuilt)
    assert_warns_and_names_nothing_hidden(core, "--build", "project")
    if rebuilt == "main.exe":  # this leaves the old .cmt file beside the new executable
        assert_warns_and_names_nothing_hidden(core_of(program))


@pytest.mark.slow
def test_interfaces_alone_name_what_they_export(debian):
    result = gcwhy("top", core_of(build(debian)), "--limit", 0, "--build", "build")
    assert "Shop.basket" in result.stdout and "Shop.first" not in result.stdout
    assert "needs the .cmt files" in result.stdout


@pytest.mark.slow
def test_without_a_compiler_a_note_asks_for_one(debian):
    core = core_of(build(debian, "-bin-annot"))
    result = run(GCWHY, "top", core, env={"PATH": "", "HOME": str(Path.cwd())})
    assert f"needs OCaml {debian.ocaml.version} on PATH" in result.stdout
    assert "Shop field " in result.stdout
