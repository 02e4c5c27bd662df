"""Reads the examples out of the manual's pages."""

import re
import shlex

from support.gcwhy import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIGURE = re.compile(r"0x[0-9a-f]+|(?<![\w:.$])[<+-]?\d+(\.\d+)?( ([num]?s|[KMG]iB|B)\b)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def transcript(page):
    """Each shell command, with the lines shown after it. What is typed into GDB becomes options."""
    steps = []
    for line in "".join(blocks(page, "console")).splitlines():
        if line.startswith("$ "):
            steps.append([line[2:], []])
        elif line.startswith("(gdb) "):
            steps[-1][0] += " -batch -ex " + shlex.quote(line.removeprefix("(gdb) "))
        elif line:
            steps[-1][1].append(line)
    return steps


def masked(line):
    """Without what differs from run to run. The lines of source files stay.

    A table has columns for garbage and uncertain memory only if there is some, so a row of figures
    counts as one.
    """
    words = " ".join(FIGURE.sub("N", line).split())
    words = re.sub(r" and N others?\b", "", words)  # a line's rarer callees
    words = re.sub(r"(certain )?uncertain (?=share|before)", "", words)
    return re.sub(r"\b(N )+", "N ", words).replace("objects garbage", "objects")
