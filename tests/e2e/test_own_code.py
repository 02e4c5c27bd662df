"""Reports on an application with workers, gems and templates end at the application's own code."""

import re
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, change_database, column, gcwhy, query, record, refusal, report,
                           scalar, total)
from support.processes import run

GEMS = ["ruby/gems/3.1.0/gems/tool-1.2/lib", "shop/vendor/bundle/ruby/3.1.0/bundler/gems/tool-ab1",
        "share/rubygems-integration/all/gems/tool-1.2/lib", "shop/vendor/tool"]
GEM = """module Tool
  def self.run = collect
  def self.collect = GC.start(full_mark: false)
end
"""
CONTROLLER = """class OrdersController
  def index = 2.times { Tool.run }
  def show
    name = "_app_views_orders_show_html_erb___#{Process.pid}_40"
    self.class.class_eval("def #{name} = Tool.run", File.expand_path("../views/show.erb", __dir__))
    send(name)
  end
end
"""
LAUNCHER = """load ARGV[0]
load ARGV[1]
3.times { fork { OrdersController.new.then { _1.index; _1.show } } }
Process.waitall
Tool.run
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


def record_shop(ruby, *options, gem=GEMS[0]):
    """Each of three workers collects twice in one action, and once in a template."""
    return gcwhy("record", *options, "--", ruby.executable, "--disable-gems",
                 write("bin/server", LAUNCHER),
                 write(f"{gem}/tool.rb", GEM),
                 write("shop/app/controllers/orders_controller.rb", CONTROLLER))


def rows(command, *options):
    return report(command, DATABASE, *options)["sites"]


def explicit(*options):
    """The collections of GC.start by function, as opposed to those of Ruby's own start."""
    return {row["function"]: row["collections"]
            for row in rows("sites", "--under", "Tool.run", *options)}


ACTION = "block in OrdersController#index"
OWN_SITES = {ACTION: 6, "app/views/show.erb": 3, "Tool.collect": 1}


def test_workers_add_up(debian_ruby):
    summary = record_shop(debian_ruby, "--allocations=1").stderr
    assert len(re.findall(r"^ +6 .*#index \(app/controllers/orders_controller.rb:2\) via Tool.run",
                          summary, re.M)) == 1
    for command, figure, view, keys in (
            ("sites", "collections", "gc_sites", ["line", "function", "stack", "cause"]),
            ("allocs", "bytes", "allocation_sites", ["line", "function", "stack"])):
        expected = query(f"""SELECT pid, command, sum({figure}) AS {figure} FROM {view}
                             JOIN processes ON id = process_id GROUP BY id ORDER BY pid""")
        found = sorted(rows(command, "--by", "process"), key=lambda row: row["pid"])
        assert [{key: row[key] for key in expected[0]} for row in found] == expected
        for key in keys:
            found = rows(command, "--by", key)
            assert total(found, figure) == total(expected, figure)
            assert any(row["process_id"] is None for row in found), (command, key)
    assert explicit("--by", "stack") == explicit("--by", "function") == OWN_SITES
    per_process = report("sql", DATABASE, "SELECT collections FROM gc_sites WHERE function = ?",
                         ACTION)["rows"]
    assert per_process == [{"collections": 2}] * 3
    assert {row["pid"]: row["pauses"]
            for row in report("pauses", DATABASE, "--by", "process")["processes"]} == {
        row["pid"]: row["pauses"] for row in query(
            """SELECT pid, count(*) AS pauses FROM pauses
               JOIN processes ON processes.id = process_id GROUP BY pid""")}
    assert gcwhy("sites", DATABASE, "--by", "process").stdout.count("--disable-gems") == 4


def test_an_idle_master_is_remarked(debian_ruby):
    record_shop(debian_ruby)
    master = scalar("SELECT id FROM processes ORDER BY started_at LIMIT 1")
    change_database("UPDATE processes SET recorded_ns = 1000000000000 WHERE id = ?", master)
    change_database("DELETE FROM pause_events WHERE process_id = ?", master)
    answer = report("pauses", DATABASE)
    assert answer["summary"]["idle_processes"] == 1
    assert answer["summary"]["busy_wall_share"] == pytest.approx(
        scalar("SELECT sum(duration_ns) FROM pauses")
        / scalar("SELECT sum(recorded_ns) FROM processes WHERE id <> ?", master), rel=0.01)
    assert "idle master" in " ".join(answer["notes"])
    change_database("UPDATE processes SET parent_pid = NULL")
    notes = " ".join(report("pauses", DATABASE)["notes"])
    assert "1 of the processes hardly paused" in notes and "master" not in notes


def test_the_summary_explains_its_figures(debian_ruby):
    summary = record_shop(debian_ruby, "--allocations=1", "--heap").stderr
    assert "wall time summed over 4 processes" in summary
    assert "only the top sites" in summary and "--limit" not in summary
    assert "The table of `allocs` has the first 10 of" in gcwhy(
        "allocs", DATABASE, "--limit", 10).stdout
    assert "gcwhy explain gcwhy.db" in summary and "gcwhy stats" not in summary
    change_database("UPDATE processes SET cpu_ns = 1000000000")
    change_database("UPDATE stack_totals SET cpu_ns = iif(id = (SELECT min(id) FROM stack_totals),"
                    " 400000000, 0)")
    assert "; 400 ms on the CPU, 10.0% of 4.00 s CPU time" in gcwhy("pauses", DATABASE).stdout


def test_a_long_command_keeps_both_ends(debian_ruby):
    record(debian_ruby.executable, "--disable-gems", "-e", "GC.start", "é" * 200, "lib/last.ml")
    assert re.search(r"--disable-gems .*\.\.\.é+ lib/last.ml$",
                     gcwhy("sites", DATABASE, "--by", "process").stdout.splitlines()[-1])


def test_stats_adds_a_build_up_by_program(debian):
    program = debian.program("nested")
    summary = gcwhy("record", "--", "sh", "-c", 'for i in $(seq 21); do "$0" >/dev/null; done',
                    program).stderr
    assert "gcwhy stats gcwhy.db" in summary and "gcwhy top" not in summary
    assert "stats" in refusal("sites", DATABASE, "--by", "program", status=2)
    [row] = report("stats", DATABASE)["programs"]
    assert row["processes"] == 21
    assert row["collections"] == scalar("SELECT count(*) FROM collections")
    text = gcwhy("stats", DATABASE).stdout
    assert re.search(rf"^ +21 .* {re.escape(row['program'])}$", text, re.M)
    assert row["program"] == Path(program).name and len(text.splitlines()) < 10


@pytest.mark.parametrize("gem", GEMS)
def test_gems_are_library_code_where_there_is_application_code(debian_ruby, gem):
    record_shop(debian_ruby, gem=gem)
    assert explicit() == explicit("--app", "shop") == OWN_SITES
    assert set(OWN_SITES) <= set(column("SELECT function FROM gc_sites"))  # as sqlite3 shows them
    assert explicit("--by", "function", "--app", gem) == {"Tool.collect": 10}


def test_a_vendor_folder_below_app_is_the_applications(debian_ruby):
    record_shop(debian_ruby)
    for file, is_own in [("/shop/app/controllers/vendor/orders_controller.rb", True),
                         ("/app/app/models/vendor/order.rb", True),
                         ("/app/vendor/tool/tool.rb", False),
                         ("/app/current/vendor/tool/tool.rb", False),
                         ("/shop/vendor/engine/app/models/vendor/order.rb", False)]:
        change_database("UPDATE stack_frames SET file = ?, is_library = 0"
                        " WHERE function GLOB 'Tool.*'", file)
        for options in [], ["--app", "shop", "--app", Path(*Path(file).parts[:2])]:
            assert explicit(*options) == ({"Tool.collect": 10} if is_own else OWN_SITES), file


def test_ocaml_modules_with_names_like_a_librarys(debian):
    def site(*options):
        return max(rows("sites", "--by", "function", *options),
                   key=lambda row: row["minor"])["function"]

    def build(file):
        write(file, "let work () = for _ = 1 to 50 do Gc.minor () done")
        main = write("main.ml", f"let () = {Path(file).stem.capitalize()}.work (); exit 0").name
        run(debian.ocaml.tool("ocamlopt"), "-g", "-inline", "0", "-I", Path(file).parent, file,
            main, "-o", "main")
        record("./main")

    for file in "src/core_logic.ml", "src/base_types.ml", "bin/logs.ml":
        build(file)
        assert site() == f"{Path(file).stem.capitalize()}.work"
    build("src/logs.ml")
    assert (site(), site("--app", ".")) == ("Main", "Logs.work")
    Path("src/logs.ml").unlink()  # as for an installed library
    assert site("--app", ".") == "Main"

    # Two packages have a file of the same name.
    change_database("UPDATE stack_frames SET file = 'src/utils.ml', is_library = 0"
                    " WHERE function IN ('Main', 'Logs.work')")
    assert site() == site("--app", ".") == "Main"


def test_crystals_functions_have_plain_names(debian_ruby):
    record_shop(debian_ruby)
    previous = ACTION
    for symbol, name in [
            ("*Shop::Registry::touch<String, String>:Array(String)", "Shop::Registry.touch"),
            ("*Hash(String, Array(Int32))@Hash(K, V)#[]=<String, Nil>:Nil",
             "Hash(String, Array(Int32))#[]="),
            ("*Order@Reference::new:Order", "Order.new"), ("*IO+@IO#puts:Nil", "IO#puts"),
            ("*File::Error.class@SystemError::ClassMethods#build<Errno>:Nil", "File::Error.build"),
            ("~proc2Proc(Int32, Nil)@/srv/shop/src/app.cr:30", "proc at app.cr:30"),
            ("*Shop::Order", "*Shop::Order"),  # as lld cuts off an inherited method's symbol
            ("*TCPSocket::new:fd:family<Int32, Socket::Family>:TCPSocket", "TCPSocket.new"),
            ("*Server#accept?:(Socket | Nil)", "Server#accept?"), ("*serve:Nil", "serve"),
            ("*Cart#<<<Item>:Cart", "Cart#<<"), ("*Cart#<<Cart>:Bool", "Cart#<")]:
        change_database("UPDATE stack_frames SET function = ? WHERE function = ?", symbol, previous)
        previous = symbol
        for given in symbol, name:
            assert [(row["function"], row["collections"])
                    for row in rows("sites", "--under", given)] == [(name, 6)]
            assert name not in explicit("--skip", given)
            assert name in [row["function"] for row in rows("sites", "--only", given)]
    text = gcwhy("log", DATABASE).stdout
    assert name in text and symbol not in text
    by_symbol = "SELECT frame_name(function, file) AS name FROM gc_sites WHERE function = ?"
    assert {row["name"] for row in report("sql", DATABASE, by_symbol, symbol)["rows"]} == {name}


def test_functions_of_different_files_stay_apart(debian_ruby):
    first, second = write("a.rb", "GC.start"), write("b.rb", "GC.start\ndef once = GC.start\nonce")
    record(debian_ruby.executable, "--disable-gems", "-r", first, "-r", second, "-e", "1")
    assert {row["file"]: row["major"] for row in rows("sites", "--by", "function")
            if row["function"] == "<top (required)>"} == {str(first): 1, str(second): 1}
    text = gcwhy("sites", DATABASE, "--by", "function").stdout
    assert re.search(r"a\.rb\)$", text, re.M) and re.search(r"Object#once$", text, re.M)


def test_a_line_has_one_row_in_text(debian_ruby):
    record(debian_ruby.executable, "--disable-gems", "-e",
           "GC.start; GC.start; ObjectSpace.garbage_collect; Object.new.extend(GC).garbage_collect",
           "-e", "GC.start; GC.start; GC.start")
    assert sorted((row["line"], row["major"]) for row in rows("sites") if row["file"] == "-e") == [
        (1, 1), (1, 1), (1, 2), (2, 3)]
    found = re.findall(r"^ +(\d+) .*\(-e:(\d)\) (.*)", gcwhy("sites", DATABASE).stdout, re.M)
    assert found == [("4", "1", "via GC.start and 2 others"), ("3", "2", "via GC.start")]


def test_skip_and_app_work_on_every_report(debian_ruby):
    summary = record_shop(debian_ruby, "--app", GEMS[0], "--skip", "Tool.collect").stderr
    assert re.search(r"^ +10 .*Tool.run \(tool.rb:2\) via Tool.collect", summary, re.M)
    for command in "log", "pauses":
        assert "Tool.run (tool.rb:2)" in gcwhy(command, DATABASE, "--app", GEMS[0], "--skip",
                                               "Tool.collect", "--limit", "0").stdout
    Path(DATABASE).rename("shop.db")
    record(debian_ruby.executable, "--disable-gems", "-e", "1")
    top = report("diff", DATABASE, "shop.db", "--app", GEMS[0],
                 "--skip", "Tool.collect")["sites"][0]
    assert (top["name"], top["collections_change"]) == ("Tool.run via Tool.collect", 10)
    assert "No stack has code under --app" in gcwhy("sites", "shop.db", "--app", "/nowhere").stdout


@pytest.mark.parametrize("file", ["/usr/share/crystal/src/array.cr", "lib/kemal/src/route.cr",
                                  "/usr/lib/crystal/lib/array.cr", "/srv/shop/lib/db/src/db.cr"])
def test_crystals_library_and_shards_are_library_code(debian_ruby, file):
    record_shop(debian_ruby)
    change_database("UPDATE stack_frames SET file = ? WHERE function GLOB 'Tool.*'", file)
    assert explicit() == OWN_SITES


def test_only_gives_the_collections_of_each_action(debian_ruby):
    record_shop(debian_ruby)
    assert explicit("--by", "caller", "--only", "OrdersController#*") == {
        "OrdersController#index": 6, "OrdersController#show": 3}
    assert explicit("--by", "caller", "--only", "*Controller#*") == {
        "OrdersController#index": 6, "OrdersController#show": 3}
    assert explicit("--by", "caller", "--only", "block*Controller#*") == {ACTION: 6}
    assert total(rows("sites", "--under", "app/views/show.erb"), "collections") >= 3
    assert "--only" in refusal("sites", DATABASE, "--by", "cause", "--only", "*", status=2)


def test_only_leaves_out_ocamls_inner_functions(debian):
    record(debian.compile("inner", b"""
        let[@inline never] work n =
          let rec loop i = if i > 0 then (Gc.minor (); ignore (ref i); loop (i - 1)) in
          loop n; print_newline ()
        let () = work 20; exit 0"""))
    assert "Inner.work.loop" in column("SELECT function FROM gc_functions")
    assert {row["function"] for row in rows("sites", "--by", "caller", "--only", "Inner*")} == {
        "Inner", "Inner.work"}


def test_only_keeps_a_callback_that_outweighs_its_function(debian_ruby):
    record(*debian_ruby.evaluate("def plan = (GC.start; -> { GC.start })\n"
                                 "job = plan; 30.times { job.call }"))
    assert {row["function"]: row["major"]
            for row in rows("sites", "--by", "caller", "--only", "*#plan")} == {
        "Object#plan": 1, "block in Object#plan": 30}


def test_the_share_is_that_of_the_ranked_figure(debian_ruby):
    record_shop(debian_ruby)
    change_database("UPDATE stack_totals SET pause_ns = iif(stack_id IN (SELECT stack_id"
                    " FROM stack_frames WHERE function = ?), 1000, 0)", ACTION)
    assert re.search(rf"^ *\S+ us +100.0% .* {ACTION} ",
                     gcwhy("sites", DATABASE, "--sort", "pause").stdout, re.M)


def test_allocs_by_caller_counts_each_function_once_per_stack(debian_ruby):
    record_shop(debian_ruby, "--allocations=1")
    found = rows("allocs", "--by", "caller")
    assert {row["function"]: row["bytes"] for row in found} == {
        row["function"]: row["bytes"] for row in query(
            """SELECT function, sum(bytes) AS bytes FROM stack_allocations
               JOIN (SELECT DISTINCT stack_id, function FROM stack_frames) USING (stack_id)
               GROUP BY function""")}
    assert found[0].keys() == rows("allocs", "--by", "function")[0].keys()
    [action] = rows("allocs", "--by", "caller", "--only", "*Controller#show")
    assert action["bytes"] == total(rows("allocs", "--under", action["function"]), "bytes") > 0


@pytest.mark.parametrize("template, action", [
    ("admin/line_items/index.html.erb", "Admin::LineItemsController#index"),
    ("layouts/base.html.erb", None)])
def test_a_default_template_counts_for_its_action(debian_ruby, template, action):
    record(*debian_ruby.evaluate(f"""
        module ActionController; module ImplicitRender
          def default_render = template
          module_eval("def template = GC.start", "/shop/app/views/{template}")
        end; end
        Object.new.extend(ActionController::ImplicitRender).default_render"""))
    found = rows("sites", "--by", "caller", "--only", "*Controller#*")
    assert [(row["function"], row["major"]) for row in found] == [(action, 1)] * bool(action)


def test_pauses_folds_the_library_frames_of_a_deep_stack(debian_ruby):
    gem = write(f"{GEMS[0]}/tool.rb", "def dig(n) = n == 0 ? GC.start : dig(n - 1)")
    record(debian_ruby.executable, "--disable-gems", "-r", gem, "-e", "dig(50)")
    change_database("DELETE FROM pause_events WHERE stack_id NOT IN"
                    " (SELECT stack_id FROM stack_frames WHERE function = 'Object#dig')")
    [worst] = report("pauses", DATABASE, "--limit", 1)["worst"]
    text = gcwhy("pauses", DATABASE, "--limit", 1).stdout
    shown = re.findall(r"^ +#\d+ +(\S+)", text, re.M)
    assert shown == ["GC.start", "Object#dig", "<main>"]
    assert f"({len(worst['frames']) - len(shown)} library frames)" in text


def test_a_site_has_a_file_if_any_frame_has(debian_ruby):
    record(debian_ruby.executable, "-e", "require 'rubygems/package'")
    assert column("SELECT 1 FROM stack_sites JOIN stack_frames USING (stack_id) "
                  "GROUP BY stack_id HAVING min(is_library)")
    assert column("""SELECT s.function FROM stack_sites AS s JOIN stack_frames AS f USING (stack_id)
                     WHERE s.file IS NULL AND f.file NOTNULL""") == []


def test_a_ranking_of_few_collections_says_so(debian_ruby):
    def notes(script):
        record(debian_ruby.executable, "--disable-gems", "-e", script)
        return " ".join(report("sites", DATABASE)["notes"])

    few = notes("'x' * 100 while GC.count < 3")
    assert f"only {scalar('SELECT count(*) FROM collections')} collections" in few
    assert "--allocations" in few
    assert "rests on" not in notes("'x' * 100 while GC.count < 30")
