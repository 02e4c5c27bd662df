"""What was written for an earlier release, or stored by it, works with this build.

Each release is its own oracle here: `old` runs it, and `gcwhy` runs the build under test.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.debuggers import json_lines, run_with_facts
from support.gcwhy import (ALL_SITES, DATABASE, GCWHY, RECORDER, column, gcwhy, gdb, query, report,
                           scalar, sites_of, total)
from support.processes import Process, run, wait_until
from support.releases import RELEASES
from support.services import assert_unharmed, recorded_pids, recording, serve

pytestmark = pytest.mark.unsanitized

REPORTS = ["stats", "sites", "pauses", "log", "allocs", "stack", "heap", "top", "verify",
           "why ADDRESS", "show ADDRESS"]
VARIANTS = [*(f"sites --by {key}" for key in ("function", "caller", "stack", "cause")),
            "allocs --by function", "allocs --by stack", "heap --type * --limit 5", "why --type *",
            "heap --under ADDRESS", "top --under ADDRESS", "diff SOURCE", "sql",
            *(f"export -o out.{extension}" for extension in ("db", "html", "json", "pb")),
            "sites --by nothing", "sites --process 999999999"]


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    """The path of the release's gcwhy."""
    if not request.param.is_in_checkout:
        pytest.skip(f"this checkout lacks release {request.param}; `git fetch --unshallow` gets it")
    return request.param.executable


@pytest.fixture
def old(release):
    return lambda *arguments, **options: run(release, *arguments, **options)


def record_with(command, service):
    """A recording of one request, with all that the runtime can give."""
    sampling = [] if service.language == "OCaml" else ["--allocations=4K"]
    command("record", "--heap", *sampling, "--", *service.command("sleep"), input="\n")


def collections_of(service, *source, **options):
    sites = report("sites", *source, "--under", service.site, **options)["sites"]
    return total(sites, "collections")


def json_keys(value, path=""):
    """The path and the type of each member, such as (".sites[].line", int). Null has any type."""
    if isinstance(value, dict):
        members = [(f"{path}.{key}", member) for key, member in value.items()]
    else:
        members = [(f"{path}[]", item) for item in value] if isinstance(value, list) else []
    own = {(path, object), (path, object if value is None else type(value))}
    return own.union(*(json_keys(member, name) for name, member in members))


def assert_keeps_keys(before, now, context):
    remarks = {(f".{name}[]", kind) for name in ("notes", "warnings") for kind in (object, str)}
    assert json_keys(before) - remarks - json_keys(now) == set(), context


def answer(command, *arguments):
    """The exit status and the JSON. An export is removed, since the next would find it."""
    result = command(*arguments, "--json", status=None)
    for path in Path().glob("out.*"):
        path.unlink()
    return result.returncode, json.loads(result.stdout or "{}")


def assert_same_interface(old, source, lines):
    address = answer(old, "top", source)[1]["objects"][0]["address"]
    for line in lines:
        name, *options = [{"ADDRESS": address, "SOURCE": source}.get(word, word)
                          for word in line.split()]
        old_status, before = answer(old, name, source, *options)
        status, now = answer(gcwhy, name, source, *options)
        assert status == old_status, line
        assert_keeps_keys(before, now, line)


def columns_by_table(database):
    names = column("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')",
                   database=database)
    return {name: column("SELECT name FROM pragma_table_info(?)", name, database=database)
            for name in names}


def assert_has_all_rows(database, original, condition=lambda columns: "true"):
    """What `gcwhy sql` reads from a database, against what SQLite reads from the original.

    The heap's graph is large, so its tables are compared by their sizes and first rows. What counts
    as library code may improve, so of the sites only the service's own must stay the same.
    """
    statements = []
    for table, columns in columns_by_table(original).items():
        stored = "main.stack_frames" if table == "stack_frames" else table
        rows = f"FROM {stored} WHERE {condition(columns)}"
        if table.endswith("_sites"):
            rows += " AND function GLOB '*serve'"
        quoted = ", ".join(f"quote({name}) AS {name}" for name in columns)
        statements += [f"SELECT '{table}' AS name, count(*) AS rows {rows}",
                       f"SELECT {quoted} {rows} ORDER BY {', '.join(columns)} LIMIT 300"]
    expected = [row for statement in statements for row in query(statement, database=original)]
    assert answer(gcwhy, "sql", database, ";".join(statements))[1]["rows"] == expected


def test_every_command_and_option_is_still_there(old):
    def listed(command, pattern, *topic):
        return set(re.findall(pattern, command("help", *topic).stdout, re.M))

    commands = listed(old, r"^  (\w+)  ")
    assert {"record", "sites"} <= commands <= listed(gcwhy, r"^  (\w+)  ")
    for name in commands:
        for pattern in r"^  (-\w), ", r"^  (?:-\w, )?(--[\w-]+)":
            assert listed(old, pattern, name) <= listed(gcwhy, pattern, name), name


def test_reports_on_a_recording_keep_their_keys_and_exit_statuses(old, debian_service):
    record_with(old, debian_service)
    assert_same_interface(old, DATABASE, REPORTS + VARIANTS)


def test_reports_on_a_core_keep_their_keys_and_exit_statuses(old, release, debian_service):
    with Process(release, "run", "--", *debian_service.command("sleep")) as process:
        serve(process)
        assert_same_interface(old, process.core(), REPORTS)


def test_every_sql_name_and_named_query_works_on_a_new_recording(old, debian_service):
    record_with(old, debian_service)
    Path(DATABASE).rename("old.db")
    record_with(gcwhy, debian_service)
    script = ";".join(f"SELECT {', '.join(columns)} FROM {table} LIMIT 1"
                      for table, columns in columns_by_table("old.db").items())
    run("sqlite3", "-bail", DATABASE, script)
    assert answer(gcwhy, "sql", DATABASE, script)[1]["rows"]

    address = scalar("SELECT min(dst) FROM refs", database="old.db")
    for named in answer(old, "sql")[1]["queries"]:
        arguments = {None: [], "TYPE": ["*"], "ADDRESS": [address]}[named["parameter"]]
        old_status, before = answer(old, "sql", "old.db", named["name"], *arguments)
        status, now = answer(gcwhy, "sql", "old.db", named["name"], *arguments)
        assert status == old_status, named
        assert_keeps_keys(before, now, named)


def test_a_recording_opens_whole_and_survives_an_export(old, debian_service):
    record_with(old, debian_service)
    shutil.copy(DATABASE, "original.db")
    assert_has_all_rows(DATABASE, "original.db")
    gcwhy("export", DATABASE, "-o", "copy.db")
    assert_has_all_rows("copy.db", "original.db")
    assert Path(DATABASE).read_bytes() == Path("original.db").read_bytes()


def test_a_recording_opens_while_it_is_written_and_after_a_kill(release, debian_service):
    with Process(release, "record", "--", *debian_service.command("sleep")) as process:
        expected = serve(process)
        wait_until(recorded_pids)
        wait_until(lambda: collections_of(debian_service, DATABASE) == expected)
        process.child.kill()
        process.finish()
    assert "did not finish" in gcwhy("export", DATABASE, "-o", "copy.db", status=3).stderr
    for database in DATABASE, "copy.db":
        assert collections_of(debian_service, database, status=3) == expected


def test_a_snapshot_is_appended_to_an_export(old, release, debian_service):
    with Process(release, "run", "--", *debian_service.command("sleep")) as process:
        expected = serve(process)
        old("export", "-p", process.pid, "-o", DATABASE, "--strings")
        shutil.copy(DATABASE, "original.db")
        expected += serve(process)
        gcwhy("export", "-p", process.pid, "-o", DATABASE, "--append")
    assert column("SELECT pid FROM processes") == [process.pid]
    assert collections_of(debian_service, DATABASE) == expected
    assert_has_all_rows(DATABASE, "original.db",
                        lambda columns: "snapshot_id = 1" if "snapshot_id" in columns else "false")
    assert column("SELECT DISTINCT snapshot_id FROM heap_by_type") == [1, 2]
    assert report("diff", DATABASE)["new"]["reachable_size"] > 0


def test_a_process_with_its_recorder_is_not_asked_to_sample(release, debian_libgc):
    with Process(release, "run", "--", debian_libgc.program("service.c"), "sleep") as process:
        said = gcwhy("record", "-p", process.pid, "--allocations", status=1).stderr
        assert "earlier gcwhy" in " ".join(said.split())
        assert_unharmed(process)


def test_a_database_without_object_allocations_answers_and_is_upgraded(old, debian_libgc):
    program = debian_libgc.program("origins.c")
    old("record", "--allocations=1", "--heap", "--", program, 100)
    assert report("top", DATABASE)["holders"][0]["allocated_at"] is None
    for subject in ["cache"], ["--type", "*"]:
        assert report("why", DATABASE, *subject)["allocated_at"] is None
    assert report("diff", DATABASE, DATABASE)["holders"] == []
    assert report("allocs", DATABASE, "--sort", "live")["sites"][0]["held_by"] is None
    assert report("export", DATABASE, "--profile", "live", "-o", "live.pprof")["export"]["total"] \
        == scalar("SELECT sum(live_bytes) FROM stack_allocations")
    for question in "SELECT * FROM object_allocations", "holder_sites":
        assert report("sql", DATABASE, question)["rows"] == []
    assert scalar("PRAGMA user_version") == 1

    shutil.copy(DATABASE, "original.db")
    with Process(GCWHY, "run", "--allocations=1", "--", program, 100) as process:
        gcwhy("export", "-p", process.pid, "-o", DATABASE, "--append")
        gcwhy("export", "-p", process.pid, "-o", "new.db")
    assert scalar("PRAGMA user_version") == 2
    assert columns_by_table(DATABASE) == columns_by_table("new.db")
    assert_has_all_rows(DATABASE, "original.db", lambda columns: next(
        (f"{key} = 1" for key in ("snapshot_id", "process_id") if key in columns), "false"))
    site = report("top", DATABASE)["holders"][0]["allocated_at"][0]
    assert process.facts["fill_entries"].items() <= site.items()


def test_a_ring_is_read_from_a_process_and_from_its_core(old, release, debian_service, take_core):
    with Process(release, "run", "--", *debian_service.command("sleep")) as process:
        expected = serve(process)
        sites = answer(old, "sql", "-p", process.pid, ALL_SITES)[1]["rows"]
        now = sites_of("-p", process.pid)
        core = take_core(process)
    assert sites_of(core) == now
    own = [row for row in sites if row["function"] == debian_service.site]
    assert own and [row for row in now if row["function"] == debian_service.site] == own
    for figure in "collections", "pause_ns":
        assert total(now, figure) == total(sites, figure)
    assert collections_of(debian_service, core) == expected
    for table in "collections", "pauses":
        events = f"SELECT start_ns, cause, thread FROM {table} ORDER BY start_ns, cause"
        assert report("sql", core, events)["rows"] == answer(old, "sql", core, events)[1]["rows"]


@pytest.mark.parametrize("loaded_by", ["run", "attach"])
def test_record_drains_a_recorder_that_forks_and_exits(old, release, debian_service, loaded_by):
    wrapper = [release, "run", "--"] if loaded_by == "run" else []
    with Process(*wrapper, *debian_service.command("sleep")) as process:
        if loaded_by == "attach":
            old("record", "-p", process.pid, "--duration", "1ms", "-o", "old.db")
        in_parent = serve(process)
        with recording(process.pid) as recorder:
            in_parent += serve(process)
            in_child = serve(process, b"f")
            assert str(RECORDER.parent) not in Path(f"/proc/{process.pid}/maps").read_text()
            assert_unharmed(process)
            in_parent += process.facts["serve"]["collections"]
            recorder.wait()
    child = process.facts["child"]["pid"]
    assert collections_of(debian_service, DATABASE, "--process", process.pid) == in_parent
    assert collections_of(debian_service, DATABASE, "--process", child) == in_child
    assert report("stats", DATABASE, "--process", process.pid)["counters"]


@pytest.mark.parametrize("setting, requests, question", [
    ("GCWHY_RING_EVENTS=64", 10, "SELECT overwritten_events > 0 FROM processes"),
    ("GCWHY_ALLOCATIONS=4096", 0, "SELECT interval_bytes FROM sampling"),
    ("GCWHY_NO_GC=1", 0, "SELECT count(*) FROM collections"),
    ("GCWHY_MAX_PAUSE=2000000", 0, "SELECT value FROM settings WHERE name = 'time_limit'"),
], ids=["ring", "allocations", "no-gc", "max-pause"])
def test_environment_variables_keep_their_effect(release, debian_libgc, setting, requests,
                                                 question):
    def effect(executable, *settings):
        preload = f"LD_PRELOAD={executable.parents[1] / 'lib/gcwhy' / RECORDER.name}"
        with Process("env", preload, *settings, debian_libgc.program("service.c"),
                     "sleep") as process:
            for _ in range(requests):
                serve(process)
            return report("sql", "-p", process.pid, question)["rows"]

    assert effect(GCWHY, setting) == effect(release, setting) != effect(GCWHY)


def test_gdbs_commands_settings_and_functions(release, debian):
    program = debian.program("measured")
    completions = ["complete gc-", "complete set gcwhy ", "complete help function gc_"]
    session = ["set gcwhy measure-lines json", "gc-measure Measured.grows",
               run_with_facts([program]), "gc-measure --json"]
    before, now = (gdb([*completions, *session], program, executable=executable)
                   for executable in (release, GCWHY))
    for old_names, names in zip(before[:len(completions)], now):
        assert set() < set(old_names.splitlines()) <= set(names.splitlines())
    assert_keeps_keys(json_lines(before[-2])[0], json_lines(now[-2])[0], "a measured call")
    assert_keeps_keys(json.loads(before[-1]), json.loads(now[-1]), "the totals")


def test_gdbs_functions_keep_their_values(old, release, debian_service):
    command = debian_service.command("sleep")
    with Process(release, "run", "--", *command) as process:
        serve(process)
        core = process.core()
    address = answer(old, "top", core)[1]["objects"][0]["address"]
    calls = ["print $gc_count()", 'print $gc_count("major")', f"print $gc_size({address})",
             f"print $gc_retained({address}) >= $gc_size({address})"]
    before, now = (gdb(calls, command[0], core, executable=executable)
                   for executable in (release, GCWHY))
    assert now == before and all(re.fullmatch(r"\$\d = \d+\n", value) for value in now)


def test_diff_matches_the_releases_name_for_the_unknown_root(old, debian):
    with Process(debian.program("leaks"), "hook") as process:
        old("export", "-p", process.pid, "-o", "old.db", status=3)
        process.advance()
        rows = report("diff", "old.db", "-p", process.pid, "--limit", 0, status=3)["holders"]
    [row] = [row for row in rows if "root" in row["name"]]
    assert row["name"] == "(unknown root) [uncertain]"
    assert row["new_size"] > row["old_size"] >= process.facts["first"]["bytes"]


def test_diff_matches_the_releases_names_for_c_variables(old, debian_libgc):
    with Process(debian_libgc.program("members.c")) as process:
        core = process.core()
    old("export", core, "-o", "old.db")
    names = {row["name"] for row in report("top", core)["holders"]}
    assert {"app.cache", "app.head and app.tail", "app.name and alias"} <= {
        name.replace("alias and app.name", "app.name and alias") for name in names}
    for sources in ("old.db", core), (core, "old.db"):
        rows = report("diff", *sources, "--limit", 0)["holders"]
        assert [row for row in rows if "app" in row["name"]] == []


def test_diff_matches_the_releases_name_for_unnamed_globals(old, debian_libgc):
    with Process(debian_libgc.program("many_globals.c", flags=["-s"])) as process:
        old("export", "-p", process.pid, "-o", "old.db")
        process.advance()
        [stored] = column("SELECT name FROM holders WHERE name GLOB '* and on'", database="old.db")
        rows = report("diff", "old.db", "-p", process.pid, "--limit", 0)["holders"]
    [row] = [row for row in rows if row["name"].startswith("many_globals+")]
    assert row["name"] == stored.replace("and on", "(unnamed globals)")
    assert row["new_size"] > row["old_size"] > 0


def test_diff_and_type_match_the_releases_names_for_closures(old, debian):
    with Process(debian.program("function_names")) as process:
        core = process.core()
    old("export", core, "-o", "old.db")
    for sources in ("old.db", core), (core, "old.db"):
        changes = report("diff", *sources, "--limit", 0)
        assert not any(row["size_change"] for row in changes["types"] + changes["holders"])
    types = json.loads(old("heap", core, "--json").stdout)["types"]
    closures = [row for row in types if row["type"].startswith("closure Function_names")]
    assert len(closures) == 5
    for row in closures:
        found = report("heap", core, "--type", row["type"], "--limit", 0)["objects"]
        assert len(found) == row["count"]
