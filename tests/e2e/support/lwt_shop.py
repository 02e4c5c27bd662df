"""Builds the Lwt server in tests/programs/ocaml/lwt_shop, and sends it requests."""

import shutil
import socket
from pathlib import Path

from support.gcwhy import ROOT
from support.processes import TIMEOUT, run

SOURCES = ROOT / "tests" / "programs" / "ocaml" / "lwt_shop"
SOCKET = "shop.socket"  # in the test's directory
BATCH = 500  # requests in flight; their answers fit in the socket's buffer


def build(dune, *targets):
    """Builds a copy in the test's directory, and returns the command that starts the server."""
    copy = Path(shutil.copytree(SOURCES, "lwt_shop")).resolve()
    run(dune, "build", "--root", copy, "bin/main.exe", *targets, env={"DUNE_CACHE": "disabled"})
    return [copy / "_build" / "default" / "bin" / "main.exe", SOCKET]


def load(count, first=0):
    """Asks for the prices of `count` different articles, and checks the answers."""
    articles = [f"article-{number}" for number in range(first, first + count)]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        connection.connect(SOCKET)
        with connection.makefile() as answers:
            for start in range(0, count, BATCH):
                batch = articles[start:start + BATCH]
                connection.sendall("".join(f"{article}\n" for article in batch).encode())
                assert [int(answers.readline()) for _ in batch] == list(map(len, batch))


def line_of(file, text):
    """The number of the one line of a source file that has the text."""
    [number] = [number for number, line in enumerate((SOURCES / file).read_text().splitlines(), 1)
                if text in line]
    return number
