"""Holders can be named in place of addresses, and their rows say what is uncertain or unknown."""

import json
import re
import signal

import pytest

from support.gcwhy import (DATABASE, census, change_database, column, gcwhy, gdb, refusal, report,
                           scalar, total)
from support.processes import Process


def test_a_holders_name_stands_for_its_object(debian):
    with Process(debian.program("leaks"), "two") as process:
        core = process.core()
    gcwhy("export", core, "-o", "heap.db")
    leak = process.facts["first"]["address"]
    for source in core, "heap.db":
        shared = report("top", source)["holders"][0]["name"]
        assert report("why", source, shared)["object"]["address"] == leak
        path = report("why", source, "Store field 1")
        assert path["root"]["name"] == "Store field 1 (store.ml:5)" and len(path["steps"]) == 1
        for command in "top", "heap":
            assert report(command, source, "--under", "Store field 1")["under"] == path["object"]
        shown = report("show", source, "Store field 1", status=0 if source == core else 3)
        assert shown["value"]["address"] == path["object"]["address"]
    assert "Store field 0 (store.ml:4); Store field 1" in refusal("why", core, "Store", status=2)
    assert "name of a holder" in refusal("show", core, "Stor", status=2)


@pytest.mark.unsanitized
def test_rubys_names_in_the_shell_and_in_gdb(debian_ruby):
    script = "module Shop; CACHE = [1, 2]; end; $audit = [3]; Probe.ready"
    with Process(*debian_ruby.evaluate(script)) as process:
        shown = [gcwhy("show", "-p", process.pid, name).stdout
                 for name in ("Shop::CACHE", "$audit")]
        assert shown == ["[1, 2]\n", "[3]\n"]
        assert gdb(["gc-show Shop::CACHE", "gc-show $audit"], "-p", process.pid) == shown


@pytest.mark.unsanitized
def test_an_empty_heap_and_the_names_of_c_globals(debian_libgc):
    with Process(debian_libgc.program("named.c")) as process:
        assert "Nothing holds memory" in gcwhy("top", "-p", process.pid).stdout
        process.advance()
        addresses = process.facts["address"]
        in_gdb = gdb([f"gc-why --json {name}" for name in addresses], "-p", process.pid)
        for (name, address), output in zip(addresses.items(), in_gdb, strict=True):
            assert report("why", "-p", process.pid, name)["object"]["address"] == address
            assert json.loads(output)["object"]["address"] == address


def test_top_on_a_master_mentions_its_workers(debian_ruby):
    script = """spawn('sleep', '1000')
                Probe.fact('worker', 'pid', fork { sleep })
                Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        answer = gcwhy("top", "-p", process.pid)
    assert f"1 worker ({process.facts['worker']['pid']})" in answer.stdout + answer.stderr


def test_guessed_memory_is_told_from_a_leak_in_the_same_holder(debian_ruby):
    """Only the scanner's C struct refers to its string, and that reference is a guess."""
    script = """require 'strscan'
                def apart = Thread.new { yield; nil }.join && GC.start
                apart { $held = [StringScanner.new('g' * 3_000_000)] }
                Probe.ready
                apart { $held[0].string = ''; $held << 'c' * 1_000_000 }
                Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        core = process.gcore()
        gcwhy("export", core, "-o", "heap.db")
        process.advance()
        changes = [report("diff", old, "-p", process.pid) for old in (core, "heap.db")]
        assert "certain  uncertain" in gcwhy("diff", "heap.db", "-p", process.pid).stdout
    guessed = scalar("SELECT sum(size + external_size) FROM objects "
                     "WHERE holder = '$held' AND NOT exact", database="heap.db")
    assert guessed >= 3_000_000
    for source in core, "heap.db":
        top = report("top", source)
        assert (top["holders"][0]["name"], top["holders"][0]["exact"]) == ("$held", 1)
        assert top["holders"][0]["uncertain_size"] == top["objects"][0]["uncertain_size"] == guessed
    assert changes[0]["types"] == changes[1]["types"]
    for change in changes:
        assert change["holders"][0]["old_uncertain_size"] == guessed
        for row in change["holders"][0], change["types"][0]:
            assert row["size_change"] < 0 < 900_000 < row["certain_size_change"]
            assert row["size_change"] == row["certain_size_change"] + row["uncertain_size_change"]


def test_callbacks_that_pile_up_in_a_library_are_traced_to_the_user(compiler):
    with Process(compiler.program("callbacks")) as process:
        core = process.core()
    gcwhy("export", core, "-o", "heap.db")
    for source in core, "heap.db":
        holder = report("top", source)["holders"][0]
        assert holder["name"] == 'Callback.register "queue"'
        assert re.match(r"closure Callbacks\..*on_shutdown", holder["closure"])
        assert holder["closure_count"] == 3000
        [path] = report("why", source, "--type", holder["closure"])["paths"]
        text = gcwhy("why", source, "--type", holder["closure"]).stdout
        hidden = int(re.search(r"\((\d+) steps in library code", text)[1])
        assert len(re.findall(r"^\S* +0x", text, re.M)) + hidden == len(path["steps"])
        assert holder["closure"] in text
        path = report("why", source, 'Callback.register "both"')
        assert path["root"]["name"].startswith("Store field 1") and len(path["steps"]) > 1
    counts = [row["count"] for name, row in census(core).items() if "namesake" in name]
    assert sorted(counts) == [20, 30]
    assert len(report("heap", core, "--type", "closure *namesake", "--limit", 0)["objects"]) == 50


def test_a_frame_of_the_users_is_named_before_the_roots_of_libraries(debian):
    program = debian.compile("event_loop", b"""open Probe
        let[@inline never] serve () =
          let state = Bytes.create 1_000_000 in
          Callback.register "first" state; Callback.register "second" state;
          wait (); ignore (keep state)
        let () = serve ()""")
    with Process(program) as process:
        core = process.core()
    holder = report("top", core)["holders"][0]
    assert re.match(r"Event_loop.serve \S+ and others, such as Callback.register", holder["name"])
    assert report("why", core, holder["name"])["root"]["name"].startswith("Event_loop.serve")


def test_a_closure_has_the_name_that_the_runtime_gives_its_function(compiler):
    with Process(compiler.program("function_names")) as process:
        core = process.core()
    called = re.findall(r"^frame (\S+(?<!\.report)) ", process.output, re.M)
    closures = {row["count"]: name for name, row in census(core).items()
                if name.startswith("closure Function_names.")}
    for count, function in zip(range(10, 80, 10), called, strict=True):
        assert closures[count].split()[1] == function
    on_one_line = sorted(closures[count].rsplit(" ", 1) for count in (40, 50))
    assert on_one_line == [[on_one_line[0][0], "#1"], [on_one_line[0][0], "#2"]]
    for name, count in [(closures[40], 40), ("closure Function_names.nested", 10),
                        (on_one_line[0][0].replace(".pair", ""), 90)]:
        assert len(report("heap", core, "--type", name, "--limit", 0)["objects"]) == count


def test_a_list_of_irregular_size_classes_is_one_step_and_one_row(debian_libgc):
    with Process(debian_libgc.program("mixed_list.c")) as process:
        core = process.core()
    [step] = report("why", core, hex(process.facts["oldest"]["address"]))["steps"]
    assert step["count"] == 5000 and len(step["type"].split(" or ")) >= 3
    [row] = report("top", core)["objects"]
    assert (row["address"], row["retained_count"]) == (step["address"], 5000)


def test_diff_does_not_mistake_two_workers_for_one(debian_ruby):
    gcwhy("record", "--heap", "--",
          *debian_ruby.evaluate("2.times { Process.wait(fork { GC.start }) }"))
    pids = column("""SELECT pid FROM snapshots AS s JOIN processes AS p ON p.id = process_id
                     ORDER BY s.id""")
    assert len(set(pids)) == 3
    assert re.search(r"3 snapshots.*\n.*--heap-every", refusal("diff", DATABASE))
    assert re.search(f"process {pids[0]} has fewer.*\n.*--heap-every",
                     refusal("diff", DATABASE, "--process", pids[0]))
    text = gcwhy("diff", DATABASE, "--from", 1, "--snapshot", 2).stdout
    assert f"snapshot 1, process {pids[0]}" in text and f"snapshot 2, process {pids[1]}" in text
    change_database("""UPDATE snapshots SET process_id = (SELECT process_id FROM snapshots
                                                          WHERE id = 1) WHERE id = 2""")
    for choice in [], ["--from", 1], ["--snapshot", 2]:
        answer = report("diff", DATABASE, *choice)
        assert [(answer[side]["snapshot_id"], answer[side]["pid"]) for side in ("old", "new")] == [
            (1, pids[0]), (2, pids[0])]


def test_a_new_sharer_is_not_growth(debian_ruby):
    script = """def apart = Thread.new { yield; nil }.join && GC.start
                apart { data = Array.new(20_000) { [] }; $m = [data]; $n = [data]; $o = [data] }
                Probe.ready
                apart { $a = [$m[0]]; $a[0].concat(Array.new(1000) { [] }) }
                Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        gcwhy("export", "-p", process.pid, "-o", "old.db")
        process.advance()
        gcwhy("export", "-p", process.pid, "-o", "new.db")
    [old], [new] = (report("top", source, "--limit", 1)["holders"]
                    for source in ("old.db", "new.db"))
    assert [set(re.findall(r"\$\w", row["name"])) for row in (old, new)] == [
        {"$m", "$n"}, {"$a", "$m"}]
    grown = report("diff", "old.db", "new.db")["holders"][0]
    assert (grown["name"], grown["count_change"]) == (new["name"], 1000)


def test_a_holders_name_covers_its_row_and_leads_to_related_rows(debian_ruby):
    script = """module Shop; class Cart; end; TABLE = [[Cart]]; end
                Thread.new do
                  items = Array.new(3) { |index| Array.new(10_000 + index) { [] } }
                  $left, $right = items.dup, items.dup
                  nil
                end.join
                GC.start
                Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        core = process.gcore()
    gcwhy("export", core, "-o", DATABASE)
    for source in core, DATABASE:
        rows = {row["name"]: row for row in report("top", source, "--limit", 0)["holders"]}
        [shared] = [row for name, row in rows.items() if "$left and" in name or "and $left" in name]
        assert shared["retained_count"] == 30_006
        assert any(shared["name"] in note for note in report("why", source, "$left")["notes"])
        inside = report("top", source, "--under", shared["name"])
        assert inside["under"]["retained_count"] == 30_006
        assert [row["retained_count"] for row in inside["objects"]] == [10_003, 10_002, 10_001]
        assert total(report("heap", source, "--under", shared["name"])["types"], "count") == 30_006
        assert (report("why", source, "the symbol table")["object"]["address"]
                == rows["the symbol table"]["address"])
        assert "Did you mean Shop::TABLE?" in refusal("why", source, "TABLE", status=2)
        assert "Class Shop::Cart" in gcwhy("why", source, "Shop::Cart").stdout
    # Another version of gcwhy may have named a shared holder differently.
    change_database("UPDATE holders SET name = 'these and those' WHERE name = ?", shared["name"])
    assert report("why", DATABASE, "these and those")["object"]["address"] == shared["address"]


def test_the_unknown_root_counts_towards_the_limit(debian):
    with Process(debian.program("leaks"), "hook") as process:
        core = process.core()
    answer = report("top", core, "--limit", 3, status=3)
    assert [row["kind"] == "unknown" for row in answer["holders"]] == [False, False, True]
    assert any(re.match(r"These are the first 2 of \d+ holders, and \(unknown root\)", note)
               for note in answer["notes"])
    [first] = report("top", core, "--limit", 1, status=3)["holders"]
    assert first == answer["holders"][0]
    path = gcwhy("why", core, hex(answer["holders"][-1]["address"]), status=3).stdout
    assert "From (unknown root) [uncertain]:" in path


def test_top_says_how_to_get_the_heap_of_a_killed_program(debian_ruby):
    gcwhy("record", "--heap", "--", *debian_ruby.evaluate("Process.kill(9, $$)"),
          status=-signal.SIGKILL)
    assert "--heap-every" in refusal("top", DATABASE)


def test_a_root_that_was_removed_during_a_scan_holds_nothing(multicore):
    program = multicore.compile("removed", b"""let () =
          Probe.add_and_remove_root (Array.make 100_000 0); Probe.wait ()""")
    with Process(program) as process:
        holders = report("top", "-p", process.pid)["holders"]
    assert 0 < holders[0]["retained_size"] < 8 * 100_000
