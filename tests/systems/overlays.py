"""Installations that reuse another one's files, but make programs for another C library."""

import shlex
import shutil
from pathlib import Path

from support.processes import run


def write_script(path, *command):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def link_tree(source, copy):
    """Files of the copy can be replaced without touching the source."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.parent.mkdir(parents=True, exist_ok=True)
    run("cp", "-rs", Path(source).resolve(), copy)


def overlay_ocaml(base, prefix, cc):
    """The compilers of `base`, which link with `cc` and take their libraries from `prefix`."""
    library = prefix / "lib" / "ocaml"
    link_tree(base.library, library)
    write_script(prefix / "bin/libc-cc", cc)
    linker = f"{cc} -Wl,-E,-z,stack-size={8 << 20}"  # musl's threads would get only 128 KiB
    path = f"PATH={base.prefix}/bin:/usr/bin"
    for name, options in ("ocamlopt", []), ("ocamlc", ["-use-runtime", prefix / "bin/ocamlrun"]):
        write_script(prefix / "bin" / name, "env", path, f"OCAMLLIB={library}", base.tool(name),
                     "-cc", linker, *options)
    write_script(prefix / "bin/ocaml", "env", f"OCAMLLIB={base.library}", base.tool("ocamlrun"),
                 base.tool("ocaml"))
