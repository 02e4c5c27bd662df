"""Text from the target stays text in SQL, JSON and the terminal."""

import re

from support.gcwhy import DATABASE, gcwhy, report, scalar, under_record

HOSTILE = "'); DROP TABLE collections; -- %n%s \x1b[31m\x07\u009b"
SOURCE = b"""# 1 "%s\xff.ml"
let collect () = ignore (Probe.keep (ref 0)); Gc.minor (); Probe.wait (); Probe.keep ()
let () = collect ()
""" % HOSTILE.encode()
CONTROL_OR_INVALID = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def test_names_arrive_whole_in_sql_and_json_and_escaped_on_the_terminal(compiler, capfd):
    with under_record(compiler.compile("hostile", SOURCE), HOSTILE) as process:
        capfd.readouterr()
        stack = gcwhy("stack", "-p", process.pid).stdout
        assert process.finish() == 0
    summary = capfd.readouterr().err
    file = HOSTILE + "\ufffd.ml"
    assert scalar("SELECT file FROM gc_sites WHERE via = 'Gc.minor'") == file
    assert scalar("SELECT command FROM processes").endswith(HOSTILE)
    assert file in [row["file"] for row in report("sites", DATABASE)["sites"]]
    texts = [gcwhy(*command).stdout for command in [
        ("sites", DATABASE), ("log", DATABASE), ("pauses", DATABASE), ("stats", DATABASE),
        ("sql", DATABASE, "SELECT * FROM gc_sites")]]
    for text in [*texts, stack, summary]:
        assert "DROP TABLE collections" in text or "..." in text  # a long command is cut
        assert not CONTROL_OR_INVALID.search(text), text
