"""Without --strings, no file holds the program's data."""

import gzip
import os
import stat
from pathlib import Path

import pytest

from support.gcwhy import (DATABASE, change_database, column, gcwhy, gdb, report, scalar,
                           under_run)
from support.processes import Process, run

MARK, CARD, PIN = "hunter2", 4111111111111111, 73914682
SECRETS = {"SECRET": MARK, "CARD": str(CARD), "PIN": str(PIN)}
PROFILES = [("a.html",), ("a.pprof", "--profile=retained"), ("a.folded", "--profile=retained")]
LIVE_PROFILES = [("c.pprof", "--profile=live"), ("c.folded", "--profile=live")]
HISTORIES = [("b.pprof",), ("b.folded",), ("b.json.gz",)]

DATA_LABELS = {f'["{MARK}_string"]', f"[{CARD}]", f"[{-CARD}]", f"[{PIN}]", f"[{PIN + 1}]",
               f'"@{MARK}_ivar"', f'Thread.current[:"{MARK}_fiber"]',
               *(f'[:"{MARK}_{kind}"]'
                 for kind in ("symbol", "json", "field", "variable", "local")),
               *(f'"{MARK}_{kind}"' for kind in ("field", "member", "method", "alias"))}
CODE_LABELS = {"[:open]", "@ledger", "@statements", "left", "history", "statements", "[4999]"}
LOCAL = f'Thread.current[:"{MARK}_local"]'


def assert_clean(name):
    """A number may be text, or an integer as SQLite stores it."""
    content = Path(name).read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    for secret in MARK, CARD, PIN, PIN + 1:
        assert f"{secret}".encode() not in content, (name, secret)
    if name.endswith(".db"):
        assert not {PIN, PIN + 1} & set(column("SELECT DISTINCT label FROM heap_refs",
                                               database=name))
    assert stat.S_IMODE(os.stat(name).st_mode) == 0o600


def assert_exports_are_clean(source, formats):
    for name, *options in formats:
        gcwhy("export", source, "-o", name, *options)
        assert_clean(name)
        os.unlink(name)


def labels(database):
    return set(column("SELECT DISTINCT label FROM refs", database=database))


def functions(database):
    return set(column("SELECT function FROM stack_frames JOIN object_allocations USING (stack_id)",
                      database=database))


def holders(source):
    return [row["name"] for row in report("top", source, "--limit", "0")["holders"]]


def secrets_core(ruby):
    with under_run(*ruby.command("secrets"), env=SECRETS) as process:
        return process.core()


def test_rubys_keys_and_names_from_data_need_strings(ruby):
    core = secrets_core(ruby)
    gcwhy("export", core, "-o", "plain.db")
    assert_clean("plain.db")
    assert CODE_LABELS <= labels("plain.db")
    assert {"Account#(method)", "Object#rows"} <= functions("plain.db")
    assert {"Thread.current[:session]", "Thread.current[?]"} <= set(holders("plain.db"))
    gcwhy("export", core, "-o", "whole.db", "--strings")
    assert DATA_LABELS | CODE_LABELS <= labels("whole.db")
    assert LOCAL in holders("whole.db")
    assert f"{MARK}_value".encode() in column("SELECT content FROM strings", database="whole.db")


def test_no_holder_on_the_page_opens_to_rubys_data(debian_ruby):
    gcwhy("export", secrets_core(debian_ruby), "-o", "all.html", "--limit=0")
    assert_clean("all.html")
    assert "@ledger" in Path("all.html").read_text()


def test_no_format_has_rubys_data_whatever_its_source(debian_ruby):
    core = secrets_core(debian_ruby)
    assert LOCAL in holders(core)
    assert_exports_are_clean(core, PROFILES + LIVE_PROFILES + HISTORIES)
    gcwhy("export", core, "-o", "whole.db", "--strings")
    assert_exports_are_clean("whole.db", [("copy.db",), *PROFILES, *LIVE_PROFILES])


def test_the_methods_of_a_dump_need_strings(debian_ruby):
    with Process(*debian_ruby.command("secrets"), env={**SECRETS, "DUMP": "dump.json"}):
        gcwhy("export", "dump.json", "-o", "whole.db", "--strings")
    assert f"{MARK}_traced" in functions("whole.db")
    for source in "dump.json", "whole.db":
        assert_exports_are_clean(source, [("plain.db",), ("a.html",), *LIVE_PROFILES])


@pytest.mark.unsanitized
def test_gdb_exports_none_of_the_data_that_it_has_shown(debian_ruby):
    core = secrets_core(debian_ruby)
    gdb(["gc-top", "gc-export -o gdb.db", "gc-export -o gdb.html"], debian_ruby.executable, core)
    assert_clean("gdb.db")
    assert_clean("gdb.html")


def test_a_recording_has_none_of_rubys_data(debian_ruby):
    gcwhy("record", "--heap", "--allocations=4K", "--", *debian_ruby.command("secrets"),
          env=SECRETS)
    assert CODE_LABELS <= labels(DATABASE)
    assert_clean(DATABASE)


def test_a_database_of_the_first_release(debian_ruby):
    """It has small Integer keys as numbers, and the keys of all thread locals."""
    gcwhy("export", secrets_core(debian_ruby), "-o", DATABASE, "--strings")
    gcwhy("export", DATABASE, "-o", "new.db")
    change_database("UPDATE heap_refs SET label = ? WHERE label = ?", PIN, f"[{PIN}]")
    gcwhy("export", DATABASE, "-o", "copy.db")
    assert_clean("copy.db")
    change_database("UPDATE holders SET lasting_name = replace(lasting_name, '[?]', ?)",
                    f"[:{MARK}]")
    assert report("diff", DATABASE, "new.db")["holders"] == []


OCAML = b"""let secret = Sys.getenv "SECRET" and card = int_of_string (Sys.getenv "CARD")
let by_name = Hashtbl.create 8 and by_number = Hashtbl.create 8 and failure = Failure secret
let () =
  Hashtbl.add by_name secret (List.init 1000 ref);
  Hashtbl.add by_number card (Bytes.of_string secret);
  Gc.full_major ();
  Probe.wait ();
  Probe.keep (ignore (by_name, by_number, failure))
"""
C = """#define _GNU_SOURCE
#include <gc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
struct account { long card; char *name; } *account;
int main(void) {
    pthread_setname_np(pthread_self(), getenv("SECRET"));
    account = GC_NEW(struct account);
    *account = (struct account){atol(getenv("CARD")), GC_STRDUP(getenv("SECRET"))};
    GC_gcollect();
    dprintf(1, "ready %d\\n", getpid());
    return getchar() == 0;
}
"""


def check_program(program):
    with under_run(program, env={**SECRETS, "GC_NOTE": MARK}) as process:
        core = process.core()
    assert_exports_are_clean(core, [("plain.db",), *PROFILES, *HISTORIES])
    gcwhy("export", core, "-o", DATABASE, "--strings")
    assert MARK.encode() in column("SELECT content FROM strings")


def test_no_format_has_ocamls_data(debian):
    check_program(debian.compile("secrets", OCAML))


def test_no_format_has_the_data_of_a_c_program(debian_libgc):
    Path("secrets.c").write_text(C)
    run("cc", "-g", "secrets.c", "-lgc", "-o", "secrets")
    check_program("./secrets")


OVERRUN = b"""let text = Bytes.make 7 ' '
let () =
  Bytes.unsafe_blit_string (Sys.getenv "SECRET" ^ "!") 0 text 0 8;
  Probe.wait ();
  Probe.keep (ignore (Sys.opaque_identity text))
"""


def test_the_word_of_a_fault_needs_strings(debian):
    with Process(debian.compile("overrun", OVERRUN), env=SECRETS) as process:
        core = process.core()
    word = int.from_bytes(f"{MARK}!".encode(), "little")
    assert [row["word"] for row in report("verify", core, status=3)["faults"]] == [word]
    gcwhy("export", core, "-o", DATABASE, "--strings", status=None)
    assert scalar("SELECT word FROM faults") == word
    for source in core, DATABASE:
        gcwhy("export", source, "-o", "plain.db", status=None)
        assert word.to_bytes(8, "big") not in Path("plain.db").read_bytes()
        assert "does not end a string" in gcwhy("verify", "plain.db", status=3).stdout
        os.unlink("plain.db")
