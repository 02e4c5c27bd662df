"""The answers on real applications end at the application's own code."""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from support import redmine
from support.gcwhy import DATABASE, GCWHY, census, column, gcwhy, query, report, scalar, total
from support.memory import assert_is_explained
from support.processes import Process, run
from support.services import recording

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

PROOFS = """Require Import ZArith Lia List.
Fixpoint double (n : nat) : nat := match n with O => O | S m => S (S (double m)) end.
Goal Nat.even (double (Nat.pow 2 12)) = true. Proof. cbv. reflexivity. Qed.
Goal forall x y z : Z, ((x + y + z) ^ 8 = ((z + y + x) ^ 4) ^ 2)%Z. Proof. intros; ring. Qed.
Goal Forall (fun n => n < 90) (seq 0 60).
Proof. cbn. repeat (apply Forall_cons; [lia|]). constructor. Qed.
"""
CRYSTAL_SHOP = """class Order
  getter lines = Array(String).new(50) { |n| "line #{n} " * 9 }
end
orders = [] of Order
20_000.times { |n| orders << Order.new; orders.clear if n % 500 == 0 }
"""
CUT_PAUSES = """SELECT count(*) FROM pauses
                WHERE stack_id IN (SELECT stack_id FROM stack_frames WHERE function = '...')"""


def test_redmine_with_forked_workers(debian_ruby, tool):
    tool("puma")
    application = redmine.deploy()
    with redmine.serving(application, GCWHY, "record", "-o", Path(DATABASE).resolve(),
                         "--") as server:
        server.browse(rounds=30)
    assert scalar(CUT_PAUSES) == 0
    actions = {}
    for worker in server.workers:
        sites = report("sites", DATABASE, "--process", worker)["sites"]
        own = [row for row in sites if (row["file"] or "").startswith(f"{application}/")]
        assert total(own, "pause_ns") >= 0.6 * total(sites, "pause_ns")
        for row in report("sites", DATABASE, "--process", worker, "--by", "caller",
                          "--only", "*Controller#*")["sites"]:
            actions[row["function"]] = actions.get(row["function"], 0) + row["pause_ns"]
    merged = report("sites", DATABASE, "--by", "caller", "--only", "*Controller#*")["sites"]
    assert {row["function"]: row["pause_ns"] for row in merged} == actions
    in_requests = report("sites", DATABASE, "--by", "caller",
                         "--only", "ActionController::Metal#dispatch")["sites"]
    assert sum(actions.get(action, 0) for action in redmine.PAGES.values()) \
        >= 0.7 * total(in_requests, "pause_ns")
    assert not [name for name in column("SELECT DISTINCT function FROM stack_frames")
                if re.search(r"_erb__+\d", name)]
    assert report("pauses", DATABASE)["summary"]["idle_parents"] == 1
    assert str(application) not in gcwhy("sites", DATABASE).stdout.partition("note:")[0]


MEMO_TABLE = """module Memo
  PAGES = {}
  def self.remember(key, page) = PAGES[key] = "#{page}#{key}"
end
Rails.application.config.to_prepare do
  ApplicationController.after_action { Memo.remember(request.uuid, response.body) }
end"""


@pytest.mark.parametrize("is_attached", [False, True], ids=["run", "attached"])
def test_a_core_of_redmine_names_the_line_of_a_memo_table(debian_ruby, tool, is_attached):
    tool("puma")
    application = redmine.deploy()
    (application / "config/initializers/memo.rb").write_text(MEMO_TABLE)
    wrapper = [] if is_attached else [GCWHY, "run", "--allocations", "--"]
    with redmine.serving(application, *wrapper, workers=1) as server:
        [worker] = server.workers
        with recording(worker, "--allocations") if is_attached else nullcontext():
            server.browse(rounds=60)
        run("gdb", "-nx", "-batch", "--readnever", "-p", worker, "-ex", "gcore worker.core")
    [memo] = [row for row in report("top", "worker.core")["holders"]
              if row["name"] == "Memo::PAGES"]
    site = memo["allocated_at"][0]
    assert (Path(site["file"]).name, site["line"]) == ("memo.rb", 3) and site["share"] > 0.6


def test_explain_finds_a_growing_table_in_redmine_and_none_without_it(debian_ruby, tool):
    def memory_findings(database):
        with redmine.serving(application, workers=1) as server:
            for _ in range(3):
                server.browse(rounds=15)
                gcwhy("export", "-p", server.workers[0], "-o", database, "--append")
        return report("explain", database)["findings"]

    tool("puma")
    application = redmine.deploy()
    assert memory_findings("healthy.db") == []
    (application / "config/initializers/memo.rb").write_text(MEMO_TABLE)
    assert "`Memo::PAGES` holds keeps growing" in memory_findings("leaky.db")[0]["diagnosis"]


XML_LEAK = """module Feeds
  PARSED = []
end
Rails.application.config.to_prepare do
  ApplicationController.after_action { Feeds::PARSED << Nokogiri::HTML(response.body) }
end"""


def test_redmines_memory_is_explained_and_a_leak_in_c_is_found(debian_ruby, tool):
    tool("puma")
    application = redmine.deploy()
    (application / "config/initializers/feeds.rb").write_text(XML_LEAK)
    with redmine.serving(application, workers=1) as server:
        [worker] = server.workers
        for _ in range(2):
            server.browse(rounds=10)
            gcwhy("export", "-p", worker, "-o", DATABASE, "--append")
    assert_is_explained(report("heap", DATABASE)["memory"])
    assert report("diff", DATABASE)["holders"][0]["name"] == "Feeds::PARSED"


def test_a_node_holds_its_document_and_each_database_its_pages(debian_ruby, tool):
    tool("puma")  # Redmine's packages bring both gems
    script = """require "nokogiri"; require "sqlite3"
                $nodes = Array.new(60) { Nokogiri::XML("<r>#{"<a>text</a>" * 500}</r>").at("a") }
                $databases = Array.new(10) { SQLite3::Database.new(":memory:") }
                $databases.each { |database| database.execute("CREATE TABLE t (x)")
                  20_000.times { database.execute("INSERT INTO t VALUES (randomblob(150))") } }
                GC.start
                pages = $databases.sum { _1.get_first_value("PRAGMA page_count") }
                Probe.fact("databases", "bytes", pages * 4096); Probe.ready"""
    with Process(*debian_ruby.evaluate(script)) as process:
        assert census("-p", process.pid)["Nokogiri::XML::Document"]["count"] == 60
        first = report("top", "-p", process.pid)["holders"][:2]
    [databases] = [row for row in first if row["name"] == "$databases"]
    assert databases["retained_external_size"] \
        == pytest.approx(process.facts["databases"]["bytes"], rel=0.25)


def test_little_of_coqcs_memory_is_unexplained(debian, tool):
    Path("Proofs.v").write_text(PROOFS)
    gcwhy("record", "--heap", "--", tool("coqc"), "Proofs.v")
    assert_is_explained(report("heap", DATABASE, status=3)["memory"])


def test_coqc_has_whole_stacks_with_names_in_its_plugins(debian, tool):
    Path("Proofs.v").write_text(PROOFS)
    gcwhy("record", "--", tool("coqc"), "Proofs.v", env={"OCAMLRUNPARAM": "s=256k"})
    assert report("sites", DATABASE)["warnings"] == []
    functions = column("SELECT DISTINCT function FROM stack_frames")
    assert any(name.startswith("Ltac_plugin") for name in functions)
    assert not [name for name in functions if re.match(r"0x|\(unknown|.*\+0x", name)]
    assert scalar("SELECT max(depth) FROM stack_frames") > 128
    assert scalar(CUT_PAUSES + " AND stack_id NOT IN"
                  " (SELECT stack_id FROM stack_frames WHERE depth = 2048)") == 0


def test_a_dune_build_is_summed_up_by_program(debian, tool):
    modules = 30
    Path("dune-project").write_text("(lang dune 2.0)")
    Path("dune").write_text("(library (name many))")
    for n in range(modules):
        Path(f"part{n}.ml").write_text(f"let table = Array.init {n} string_of_int")
    gcwhy("record", "--", tool("dune"), "build", "--root", ".", "./many.cmxa")
    programs = {row["program"]: row for row in report("stats", DATABASE)["programs"]}
    assert programs["ocamlopt.opt"]["processes"] > modules and programs["dune"]["processes"] >= 1
    assert total(programs.values(), "collections") == scalar("SELECT count(*) FROM collections")
    assert len(gcwhy("stats", DATABASE).stdout.splitlines()) < 20
    sites = report("sites", DATABASE)["sites"]
    assert len(sites) == len(query("SELECT DISTINCT function, file, line, via FROM gc_sites"))


def test_crystals_standard_library_is_not_the_site(debian_libgc, tool):
    Path("shop.cr").write_text(CRYSTAL_SHOP)
    run(tool("crystal"), "build", "--debug", "shop.cr", env={"CRYSTAL_CACHE_DIR": "cache"})
    gcwhy("record", "--", "./shop")
    sites = report("sites", DATABASE)["sites"]
    own = [row for row in sites if (row["file"] or "").endswith("shop.cr")]
    assert total(own, "collections") >= 0.9 * total(sites, "collections")
    functions = column("SELECT DISTINCT function FROM stack_frames")
    assert "*Order@Reference::new:Order" in functions
    shown = [row["function"] for row in report("sites", DATABASE, "--by", "caller")["sites"]]
    assert "Order.new" in shown and not [name for name in shown if re.match(r"\*\w", name)]
