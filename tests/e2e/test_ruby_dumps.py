"""The files of ObjectSpace.dump_all as a source."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.gcwhy import DATABASE, GCWHY, census, column, gcwhy, query, refusal, report
from support.processes import Process, run
from support.ruby import OLD_RUBY, SOURCES

HOLDERS = {"ModuleLeak": (750, "module", "Shop"), "ClassLeak": (400, "class", "Shop::Till"),
           "GlobalLeak": (300, "global", "a global Array"),
           "ThreadLeak": (200, "thread", "threads")}
ODD_CLASSES = {"Reloaded": 1, "(anonymous < Shop::Till)": 1, "(anonymous < Shop::Point)": 1,
               "(anonymous < Shop::Cart)": 1, "Shop::Point": 1, "Shop::Cart": 751, "Umlaut": 21}
MADE_AFTER_DUMPING = {"(call cache)", "(hidden String)"}  # by the VM, for the calls that follow


def dumping(ruby):
    return Process(*ruby.command("dumped", options=["--disable-gems"]))


@pytest.fixture
def dump(debian_ruby):
    with dumping(debian_ruby):
        return Path("dump.json")


def counts(*source, **options):
    return {name: row["count"] + row["garbage_count"]
            for name, row in census(*source, **options).items()}


def line_of(name):
    lines = (SOURCES / "dumped.rb").read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"the line of {name}")]
    return number


def check_dumps():
    gcwhy("export", "dump.json", "-o", DATABASE)
    assert ODD_CLASSES.items() <= counts(DATABASE).items()
    assert ODD_CLASSES.items() <= counts("full.json").items()
    for name, (count, kind, holder) in HOLDERS.items():
        [path] = report("why", "dump.json", "--type", name)["paths"]
        assert (path["count"], path["root"]["kind"], path["root"]["name"]) == (count, kind, holder)
        assert column("SELECT DISTINCT holder FROM objects WHERE type = ?", name) == [holder]

    for name, wanted, count in ("Cart", "Shop::Cart", 750), ("Umlaut", "Umlaut", 20):
        site = query("""SELECT file, line, count(*) AS count,
                               sum(bytes - size - external_size) AS gap
                        FROM object_allocations JOIN objects USING (address)
                        JOIN stack_frames USING (stack_id)
                        WHERE type = ? GROUP BY file, line ORDER BY count DESC""", wanted)[0]
        assert site == {"file": str(SOURCES / "dumped.rb"), "line": line_of(name), "count": count,
                        "gap": 0}

    changes = report("diff", "before.json", "dump.json")
    assert {row["name"]: row["count_change"] for row in changes["types"]}["ModuleLeak"] == 250
    assert {row["name"]: row["count_change"] for row in changes["holders"]}["Shop"] >= 4 * 250


def test_a_dump_agrees_with_a_core_of_its_process(ruby):
    with dumping(ruby) as process:
        gcwhy("export", process.core(), "-o", "core.db")
    check_dumps()

    sql = "SELECT address, type, size FROM objects"
    of_core, of_dump = ({tuple(row.values()) for row in query(sql, database=name)}
                        for name in ("core.db", DATABASE))
    assert of_dump - of_core == set()
    assert {name for _, name, _ in of_core - of_dump} <= MADE_AFTER_DUMPING
    of_classes = [{name: count for name, count in counts(source).items()
                   if name not in MADE_AFTER_DUMPING} for source in ("core.db", DATABASE)]
    assert of_classes[0] == of_classes[1]

    assert column("SELECT count(*) FROM holders WHERE name = 'allocation tracing'"
                  " AND retained_external_size > 0") == [1]

    answer = report("heap", "since.json", status=3)
    assert "has no roots" in answer["warnings"][0]
    unnamed = f"(Object of class {class_address('Shop::Cart')})"
    assert {row["type"]: row["count"] for row in answer["types"]}[unnamed] == 250


def class_address(name):
    pattern = rb'^{"address":"(\w+)".*"name":"%s"' % name.encode()
    return re.search(pattern, Path("dump.json").read_bytes(), re.M)[1].decode()


@pytest.mark.slow
def test_a_dump_of_ruby_2_7():
    if not OLD_RUBY.is_installed:
        pytest.skip(f"`./dev test-all` installs {OLD_RUBY}")
    with dumping(OLD_RUBY):
        check_dumps()


def test_labels_and_secrets(ruby):
    with dumping(ruby):
        [path] = report("why", "dump.json", "--type", "ModuleLeak")["paths"]
    key, variable, index = [step["label"] for step in path["steps"][1:]]
    assert re.fullmatch(r'\["secret key \d+"\]', key) and index == "[0]"
    assert variable == ('"@count" or "@items"' if ruby.series >= (3, 2) else "(instance variable)")

    gcwhy("export", "dump.json", "-o", "with.db", "--strings")
    assert column("SELECT count(*) FROM strings WHERE length = 12000"
                  " AND CAST(content AS TEXT) LIKE 'secret text%'",
                  database="with.db") == [1]
    for source, output in ("dump.json", "without.db"), ("with.db", "copy.db"):
        gcwhy("export", source, "-o", output)
        assert not re.search(rb"secret|@items", Path(output).read_bytes())


def test_exports_and_queries(dump):
    for name in "page.html", "heap.folded", "heap.pprof":
        gcwhy("export", dump, "-o", name)
    for content in (Path("page.html").read_bytes(), Path("heap.folded").read_bytes(),
                    gzip.decompress(Path("heap.pprof").read_bytes())):
        assert b"Shop::Till" in content and b"secret" not in content

    rows = report("sql", dump, "SELECT count(*) AS n FROM strings"
                               " WHERE CAST(content AS TEXT) LIKE 'secret key 7_'")
    assert rows["rows"][0]["n"] >= 10
    for name in "before.json", dump:
        gcwhy("export", name, "-o", DATABASE, "--append")
    assert query("SELECT pid, runtime, source FROM processes") == [
        {"pid": None, "runtime": "ruby", "source": "dump"}]
    changes = report("diff", DATABASE)
    assert changes["holders"] == report("diff", "before.json", dump)["holders"]
    assert sum(note.startswith("A heap dump") for note in changes["notes"]) == 1


def test_other_commands_refuse(dump):
    for command, *rest in (["stats"], ["stack"], ["sites"], ["pauses"], ["log"], ["allocs"],
                           ["verify"], ["show", "0x1000"]):
        message = refusal(command, dump, *rest)
        assert "holds a heap dump, which has no" in message and "give a core" in message
    assert "Leave --runtime out" in refusal("top", dump, "--runtime", "ocaml", status=2)
    Path("roots.json").write_bytes(dump.read_bytes().partition(b"\n")[0])
    assert "has no objects" in refusal("top", "roots.json")


def test_packed_piped_and_resaved(dump):
    expected = report("top", dump)
    content = dump.read_bytes()
    for packer in "gzip", "zstd", "lz4":
        with open("packed", "wb") as packed:
            subprocess.run([packer, "-1"], input=content, stdout=packed, check=True)
        assert report("top", "packed") == expected
    piped = subprocess.run([GCWHY, "top", "-", "--json"], input=Path("packed").read_bytes(),
                           capture_output=True, check=True)
    assert json.loads(piped.stdout) == expected

    Path("resaved").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"\r\n")
    assert report("top", "resaved") == expected
    Path("aarch64").write_bytes(re.sub(rb'"0x[57](\w{11})"', rb'"0xf\1"', content.rstrip()))
    assert counts("aarch64") == counts(dump)


def test_damaged_dumps(dump):
    whole = counts(dump)
    content = dump.read_bytes()
    lines = content.splitlines(keepends=True)

    def read(damaged, warning):
        Path("damaged").write_bytes(damaged)
        answer = report("heap", "damaged", status=3)
        assert [each for each in answer["warnings"] if warning in each]
        return {row["type"]: row["count"] + row["garbage_count"] for row in answer["types"]}

    half = len(lines) // 2
    objects = sum(line.startswith(b'{"address"') for line in lines[:half])
    assert sum(read(b"".join(lines[:half]) + lines[half][:-9], "cut short").values()) == objects
    assert sum(read(b"".join(lines[:half]), "objects that it lacks").values()) == objects
    assert read(gzip.compress(content, 1)[:-8], "cut short") == whole
    assert read(content * 2, f"another dump starts at line {len(lines) + 1}") == whole
    assert read(content + lines[-1], "1 of the dump's lines repeat") == whole

    junk = [b"Booting...\n", *lines[:half], b'{"address":"0x\xff\n', b"[1, 2]\n", b'{"a":"\n',
            *lines[half:]]
    assert read(b"".join(junk), "4 malformed lines of the dump were skipped") == whole

    # Ruby 3.1 follows each byte of "größe" that is not ASCII with five stray ones, of any value.
    for stray, newline in (b"}\n{ab", b"\n"), (b"\n}}}\n", b"\r\n"):
        split, count = re.subn(rb'(\\u00ff\0).{5}', rb"\1" + stray, content, flags=re.S)
        Path("split.json").write_bytes(split.replace(b"\n", newline))
        assert count > 0 and report("heap", "split.json") == report("heap", dump)

    Path("latin.json").write_bytes(content.replace(b'"name":"Umlaut"', b'"name":"\xdcmlaut"'))
    assert counts("latin.json")["\ufffdmlaut"] == whole["Umlaut"]


def test_allocs_gives_the_live_bytes_of_each_line(dump):
    objects = (json.loads(line) for line in dump.read_bytes().splitlines()
               if b'dumped.rb", "line":%d,' % line_of("Cart") in line)
    expected = sum(each["memsize"] for each in objects)
    sites = report("allocs", dump, "--sort", "live")["sites"]
    rows = [row for row in sites if row["line"] == line_of("Cart")]
    assert sum(row["live_bytes"] for row in rows) == expected > 0
    assert rows[0]["held_by"][0]["name"] == "Shop"
    Path("other").write_text("neither a core nor a dump, but long enough to be read as one " * 9)
    assert "dump_all" in refusal("top", "other")


HASHES = """require "objspace"
    Shifted, Text, Whole, Default = Array.new(4) { Class.new }
    $hashes = [Hash.new([]).update(a: Object.new, "b" => Shifted.new),
               Hash.new(Text.new).update(a: +"value", "b" => +"value"),
               Hash.new(Default.new).update("c" => Whole.new)]
    GC.start
    File.open("dump.json", "w") { |file| ObjectSpace.dump_all(output: file) }"""


def test_a_default_object_does_not_shift_keys_and_values(ruby):
    run(ruby.executable, "--disable-gems", "-e", HASHES)
    for name, label in {"Shifted": "(key or value)", "Text": "(key or value)", "Whole": '["c"]',
                        "Default": "(default)"}.items():
        [path] = report("why", "dump.json", "--type", name)["paths"]
        assert path["steps"][-1]["label"] == label, name
