"""Debug files from a debuginfod server: a mock on loopback, with a cache of the test's own."""

import ctypes.util
import os
import re
import shutil
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.gcwhy import gcwhy, report
from support.processes import Process, run


@pytest.fixture(scope="module", autouse=True)
def client_library():
    if not ctypes.util.find_library("debuginfod"):
        message = "libdebuginfod is missing; `./dev test` installs it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        build_id = self.path.split("/")[2]
        self.server.requests.append(build_id)
        self.server.on_request()
        content = self.server.files.get(build_id)
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", len(content or b""))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


def client_settings(port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache"), "DEBUGINFOD_TIMEOUT": "100"}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.files = [], {}
        self.on_request = lambda: None
        self.test_has_ended = threading.Event()
        self.env = client_settings(self.server_port)

    def handle_error(self, *_):
        """A client that has given up is gone when its answer is written."""

    def take_debug_file(self, program):
        """Strips a program, and serves its debug file. Returns its build id."""
        run("objcopy", "--only-keep-debug", program, "served")
        run("objcopy", "--strip-all", program)
        self.files[build_id_of(program)] = Path("served").read_bytes()
        return build_id_of(program)


@pytest.fixture
def server():
    with Server() as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.test_has_ended.set()
        mock.shutdown()


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def core_of(subject):
    with subject.start() as process:
        return process.core()


def test_a_live_process_keeps_its_debuglink_file(c_subject, server):
    c_subject.deploy()
    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    with c_subject.start() as process:
        c_subject.assert_finds_kept(report("top", "-p", process.pid, env=server.env), process.facts)
    assert build_id_of("app") not in server.requests


def test_nothing_is_asked_that_the_answer_does_not_need(subject, server):
    subject.deploy()
    core = core_of(subject)
    for command in "stats", "stack", "sites":
        assert gcwhy(command, core, env=server.env).stderr == ""
    assert server.requests == []
    gcwhy("top", core, env=server.env)
    assert len(server.requests) <= (subject.language == "libgc")  # for libgc's own variables


def test_a_download_is_announced_and_then_cached(c_subject, server):
    c_subject.deploy()
    core = core_of(c_subject)
    expected = gcwhy("sites", core).stdout
    build_id = server.take_debug_file("app")
    assert gcwhy("sites", core).stdout != expected
    first, second = (gcwhy("sites", core, env=server.env) for _ in range(2))
    assert first.stdout == second.stdout == expected
    assert server.requests == [build_id]
    assert server.env["DEBUGINFOD_URLS"] in first.stderr and "DEBUGINFOD_URLS=" in first.stderr
    assert second.stderr == ""


def test_a_library_that_holds_objects_gets_its_names_and_types(debian_libgc, server):
    Path("shop.c").write_text("""#include <gc.h>
        static struct order { struct order *next; } *orders;
        void *fill(void) { orders = GC_NEW(struct order); return &orders; }""")
    Path("main.c").write_text("""#include <stdio.h>
        #include <unistd.h>
        void *fill(void);
        int main(void) { fill(); dprintf(1, "ready %d\\n", getpid()); return getchar(); }""")
    run("cc", "-g", "-shared", "-fPIC", "shop.c", "-lgc", "-o", "libshop.so")
    run("cc", "-g", "main.c", os.path.abspath("libshop.so"), "-o", "app")
    server.take_debug_file("libshop.so")
    with Process("./app") as process:
        [path] = report("why", "-p", process.pid, "--type", "*order*", env=server.env)["paths"]
    assert path["root"]["name"] == "orders"


def test_a_static_runtime_is_found_by_its_debug_file(debian, server):
    shutil.copy(replace(debian, flags=("-g", "-ccopt", "-static -w")).program("doomed"), "app")
    build_id = server.take_debug_file("app")
    with Process("./app") as process:
        holders = report("top", process.core(), env=server.env)["holders"]
    assert holders[0]["retained_size"] == process.facts["kept"]["bytes"]
    assert server.requests == [build_id]


def test_no_request_is_made_while_the_process_is_stopped_or_recorded(c_subject, server):
    c_subject.deploy()
    server.take_debug_file("app")
    gcwhy("record", "--heap", "--", "./app", env=server.env)
    assert server.requests == []
    states = []
    with c_subject.start() as process:
        server.on_request = lambda: states.append(process.state)
        assert "doomed.c" in gcwhy("stack", "-p", process.pid, env=server.env).stdout
        c_subject.assert_finds_kept(report("top", "-p", process.pid, env=server.env), process.facts)
    assert states and set(states) <= {"R", "S"}


def test_the_debug_file_of_another_program_is_not_used(c_subject, server):
    c_subject.deploy()
    build_id = server.take_debug_file("app")
    server.files[build_id] = c_subject.runtime.program("culprits.c").read_bytes()
    core = core_of(c_subject)
    assert gcwhy("sites", core, env=server.env).stdout == gcwhy("sites", core).stdout


def test_a_slow_server_is_waited_for_once(c_subject, server):
    c_subject.deploy()
    build_id = server.take_debug_file("app")
    core = core_of(c_subject)
    server.on_request = lambda: server.test_has_ended.wait(3)
    impatient = {**server.env, "DEBUGINFOD_TIMEOUT": "1"}
    first, second = (gcwhy("top", core, env=impatient) for _ in range(2))
    assert set(server.requests) == {build_id} and first.stderr.count("Asking") == 1
    assert "too slow" in first.stderr and "is not asked" in second.stderr
    assert "Asking" not in second.stderr
    assert first.stdout == second.stdout == gcwhy("top", core).stdout
    server.on_request = lambda: None
    assert c_subject.kept(report("top", core, env=server.env))


def test_a_server_that_is_down_is_tried_once(c_subject):
    c_subject.deploy()
    run("strip", "app")
    core = core_of(c_subject)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        env = client_settings(refusing.getsockname()[1])
        first, second = (gcwhy("top", core, env=env).stderr for _ in range(2))
    assert first.count("Asking") == first.count("Connection refused") == 1
    assert "Asking" not in second and "is not asked" in second
