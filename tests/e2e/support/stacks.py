"""Brings the runtime's stacks and gcwhy's into one form: (function, file, line)."""

import re

from support.gcwhy import query


def expected_stack(output):
    """What Probe.report_stack printed, with the library's modules as OCaml code names them."""
    frames = re.findall(r"^frame (\S+) (\S+) (\d+)$", output, re.M)
    assert frames
    return [(function.removeprefix("Stdlib__"), file, int(line)) for function, file, line in frames]


def program_frames(frames):
    """Without the runtime's frames at either end, which Printexc does not show."""
    rows = [(frame["function"], frame["file"], frame["line"]) for frame in frames]
    own = [index for index, frame in enumerate(frames) if not frame["is_library"]]
    assert own, rows
    return rows[own[0]:own[-1] + 1]


def explicit_stack():
    """The frames of the one recorded Gc.minor."""
    return query("""SELECT function, file, line, is_library
                    FROM stack_frames
                    WHERE stack_id IN (SELECT stack_id FROM collections WHERE cause = 'explicit')
                    ORDER BY depth""")
