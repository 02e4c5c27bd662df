"""Debian's Redmine, a real Rails application, served by puma with forked workers."""

import http.client
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.builds import cached_build
from support.processes import TIMEOUT, environment, run

INSTALLED = Path("/usr/share/redmine")
SETTINGS = {"RAILS_ENV": "production", "SECRET_KEY_BASE": "for tests"}
ISSUES = 60

# The action that serves each page.
PAGES = {"/issues/{n}": "IssuesController#show",
         "/projects/shop/issues?per_page=50": "IssuesController#index",
         "/projects/shop/activity": "ActivitiesController#index",
         "/projects/shop": "ProjectsController#show"}

FILES = {
    "Gemfile.local": b'gem "puma"\ngem "sqlite3", "~> 1.4.0"\n',
    "database.yml": b"production: {adapter: sqlite3, database: db/redmine.sqlite3}\n",
    "seed.rb": rb"""
        ActiveJob::Base.queue_adapter = :inline # SQLite takes one writer at a time
        Redmine::DefaultData::Loader.load("en")
        Setting.notified_events = []
        User.current = admin = User.find_by_login("admin")
        project = Project.create!(name: "Shop", identifier: "shop", is_public: true)
        %d.times do |n|
          text = "h2. Fault #{n}\n\nSee ##{n} and *this* _list_:\n\n* one\n* two\n\n" * 4
          issue = Issue.create!(project: project, tracker: Tracker.first, author: admin,
                                subject: "Fault #{n}", description: text)
          3.times { Issue.find(issue.id).tap { _1.init_journal(admin, text) }.save! }
        end""" % ISSUES}


def install(directory):
    """Debian links the database and the gems' lock file to places that only root may write."""
    application = directory / "redmine"
    shutil.rmtree(application, ignore_errors=True)
    shutil.copytree(INSTALLED, application,
                    ignore=shutil.ignore_patterns("instances", "database.yml", "Gemfile.lock"))
    shutil.copy(directory / "Gemfile.local", application)
    configuration = application / "instances" / "default" / "config"
    configuration.mkdir(parents=True)
    for place in configuration, application / "config":
        shutil.copy(directory / "database.yml", place)
    for command in (["bundle", "install", "--local"],
                    ["bundle", "exec", "rake", "db:migrate"],
                    ["bundle", "exec", "ruby", "-r./config/environment", directory / "seed.rb"]):
        run(*command, cwd=application, env=SETTINGS)


def deploy():
    """Copies Redmine, with a project and its issues, to ./redmine."""
    built = cached_build(FILES, [INSTALLED.stat().st_mtime], install)
    return Path(shutil.copytree(built / "redmine", "redmine")).resolve()


class Server:
    def __init__(self, child, address):
        self.child = child
        self.address = address
        self.workers = []

    def await_workers(self, count):
        said = ""
        while len(self.workers) < count:
            line = self.child.stdout.readline() or pytest.fail(said)
            said += line
            if "booted" in line:
                self.workers.append(int(line.partition("PID: ")[2].partition(")")[0]))

    def get(self, path):
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(TIMEOUT)
            connection.sock.connect(str(self.address))
            connection.request("GET", path, headers={"Connection": "close"})
            response = connection.getresponse()
            assert (response.status, path) == (200, path)
            return response.read()

    def browse(self, rounds):
        for n in range(rounds):
            for page in PAGES:
                self.get(page.format(n=n % ISSUES + 1))


@contextmanager
def serving(application, *wrapper, workers=2, env=None, name="puma"):
    """`wrapper` is a command to start puma with, such as `gcwhy record --`."""
    address = Path(f"{name}.sock").resolve()
    command = [*wrapper, "bundle", "exec", "puma", "--preload", "-w", workers, "-t", "1:1",
               "-b", f"unix://{address}"]
    with subprocess.Popen([str(word) for word in command], cwd=application, text=True,
                          env=environment({**SETTINGS, **(env or {})}),
                          stdout=subprocess.PIPE) as child:
        try:
            server = Server(child, address)
            server.await_workers(workers)
            yield server
        finally:
            child.send_signal(signal.SIGTERM)
            server.said = child.communicate(timeout=TIMEOUT)[0]
