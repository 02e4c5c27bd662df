"""Runs each test in an empty directory, once for each runtime that its fixtures ask for."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.boehm import DEBIAN_LIBGC, HOSTS, LIBGCS, STATIC_LIBGC  # noqa: E402
from support.debuggers import DEBIAN_GDB, NEWEST_GDB  # noqa: E402
from support.ocaml import COMPILERS, DEBIAN_OCAML, OCAML_5_3  # noqa: E402
from support.ocaml import UNSUPPORTED, Compiler  # noqa: E402
from support.processes import Process, kernel_writes_cores  # noqa: E402
from support.ruby import DEBIAN_RUBY, RUBIES  # noqa: E402
from support.selection import BUILDS, share_of  # noqa: E402
from support.services import SERVICES, Service  # noqa: E402
from support.subjects import Subject  # noqa: E402

# Makes gcwhy abort on a bug that it would only log, such as a row key that no query has.
os.environ["G_DEBUG"] = "fatal-criticals"


def require_runtime(language, runtime):
    if not runtime.is_installed:
        message = f"{language} {runtime.version} is missing; `./dev test` installs it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    return runtime


@pytest.fixture(scope="session")
def tool():
    """Gives the path of a program that only some tests need."""
    def find(name):
        if not shutil.which(name):
            message = f"{name} is missing; `./dev test` installs it"
            is_other_system = "GCWHY_OCAMLS" in os.environ  # which has few tools
            (pytest.fail if os.environ.get("CI") and not is_other_system else pytest.skip)(message)
        return shutil.which(name)

    return find


def require(compiler):
    require_runtime("OCaml", compiler.ocaml)
    return compiler


def compiler_fixture(wanted):
    @pytest.fixture(params=[each for each in COMPILERS if wanted(each)], ids=str)
    def fixture(request):
        return require(request.param)

    return fixture


compiler = compiler_fixture(lambda each: True)
native = compiler_fixture(lambda each: each.is_native)
bytecode = compiler_fixture(lambda each: not each.is_native)
multicore = compiler_fixture(lambda each: each.ocaml.has_domains)


@pytest.fixture
def debian():
    """One compiler, for behaviour that does not depend on the runtime."""
    return require(Compiler(DEBIAN_OCAML, "native"))


@pytest.fixture
def latest_ocaml():
    return require(Compiler(OCAML_5_3, "native"))


@pytest.fixture
def unsupported():
    return require(Compiler(UNSUPPORTED, "native"))


@pytest.fixture(params=RUBIES, ids=str)
def ruby(request):
    return require_runtime("Ruby", request.param)


@pytest.fixture
def debian_ruby():
    """One Ruby, for behaviour that does not depend on its version."""
    return require_runtime("Ruby", DEBIAN_RUBY)


@pytest.fixture(params=LIBGCS, ids=str)
def libgc(request):
    return require_runtime("libgc", request.param)


@pytest.fixture
def debian_libgc():
    return require_runtime("libgc", DEBIAN_LIBGC)


@pytest.fixture
def static_libgc():
    return require_runtime("libgc", STATIC_LIBGC)


@pytest.fixture(params=HOSTS, ids=str)
def host(request):
    return require_runtime("the program", request.param)


@pytest.fixture(params=[DEBIAN_GDB, NEWEST_GDB], ids=str)
def debugger(request, monkeypatch):
    prefix = require_runtime("GDB", request.param).prefix
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")


def pytest_addoption(parser):
    parser.addoption("--build", choices=BUILDS, default="plain", help="the kind under test")


def pytest_collection_modifyitems(config, items):
    build = config.getoption("build")
    if build == "sanitized":
        items[:] = [item for item in items if not item.get_closest_marker("unsanitized")]
    if os.environ.get("GCWHY_DIVIDE_CASES"):
        quick = [item for item in items if not item.get_closest_marker("slow")]
        items[:] = share_of(build, quick)


def service_fixture(services):
    @pytest.fixture(params=services, ids=str)
    def fixture(request):
        require_runtime(request.param.language, request.param.installation)
        return request.param

    return fixture


DEBIAN_SERVICES = [Service("OCaml", Compiler(DEBIAN_OCAML, "native")),
                   Service("Ruby", DEBIAN_RUBY), Service("libgc", DEBIAN_LIBGC)]
service = service_fixture(SERVICES)
debian_service = service_fixture(DEBIAN_SERVICES)
c_service = service_fixture(DEBIAN_SERVICES[-1:])


SUBJECTS = [Subject(each.language, each.runtime) for each in DEBIAN_SERVICES]
subject = service_fixture(SUBJECTS)
ocaml_subject, ruby_subject, c_subject = (service_fixture([each]) for each in SUBJECTS)


@pytest.fixture
def chosen(request):
    require_runtime(request.param.language, request.param.installation)
    return request.param


@pytest.fixture
def core(request):
    """Of the test's subject, which is deployed and has the recorder."""
    [name] = [name for name in request.fixturenames if name.endswith("subject")]
    deployed = request.getfixturevalue(name)
    deployed.deploy()
    with deployed.start() as process:
        return process.core()


@pytest.fixture
def kernel_cores():
    if not kernel_writes_cores():
        pytest.skip("core_pattern or the core size limit keeps the kernel's cores from us")


@pytest.fixture(params=["kernel", "gcore"])
def take_core(request):
    if request.param == "gcore":
        return Process.gcore
    request.getfixturevalue("kernel_cores")
    return Process.crash


@pytest.fixture(autouse=True)
def directory(monkeypatch):
    """Unlike tmp_path it is removed at once, since cores are large."""
    with tempfile.TemporaryDirectory(prefix="gcwhy-test-") as path:
        monkeypatch.chdir(path)
        yield Path(path)
        monkeypatch.undo()
