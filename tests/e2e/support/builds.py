"""Keeps the runtimes and the compiled test programs between runs."""

import fcntl
import hashlib
import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gcwhy"


def listed_prefixes(variable):
    """The installations that a variable names, with colons between them. None if it is unset."""
    if variable in os.environ:
        return [Path(prefix) for prefix in os.environ[variable].split(":") if prefix]


def c_compiler(prefix):
    """An installation for another C library brings the compiler that links to that library."""
    own = prefix / "bin" / "libc-cc"
    return own if own.exists() else "cc"


def cached_build(files, key, build):
    """The directory where `build` ran on these files, once for all test processes."""
    directory = CACHE / "programs" / hashlib.sha256(repr((files, key)).encode()).hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "built").exists():
            for name, content in files.items():
                (directory / name).write_bytes(content)
            build(directory)
            (directory / "built").touch()
    return directory
