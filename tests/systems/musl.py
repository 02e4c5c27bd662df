"""The three runtimes, built for musl from Debian's source packages."""

import os
import shutil
import subprocess

import pytest

from overlays import link_tree, overlay_ocaml, write_script
from sources import unpack_source
from support.builds import cached_build
from support.processes import run

# Links as Alpine's compiler does.
CC = b'#!/bin/sh\nexec musl-gcc -Wl,--eh-frame-hdr,--build-id,-z,relro,-z,now "$@"\n'


def compiler_directory():
    """Holds a `cc` that builds for musl."""
    return cached_build({"cc": CC}, [], lambda place: (place / "cc").chmod(0o755))


def build_from_source(package, release, script):
    """Runs a script in the source, and returns the prefix that the script has filled."""
    def build(place):
        source = unpack_source(package, release, place)
        variables = {"CC": str(compiler_directory() / "cc"), "PREFIX": str(place / "prefix")}
        with open(place / "log", "w") as log:
            subprocess.run(["nice", "sh", "-ec", script], cwd=source, env=os.environ | variables,
                           stdout=log, stderr=log, check=True)
        shutil.rmtree(source)

    return cached_build({}, [package, release, CC, script], build) / "prefix"


def ruby():
    return build_from_source("ruby3.1", "bookworm", """
        : > gems/bundled_gems  # or make downloads them
        ./configure --prefix="$PREFIX" --enable-shared --disable-install-doc \\
            --disable-jit-support \\
            --with-ext=digest,objspace,monitor,stringio,strscan,io/wait,io/nonblock,json,json/\\* \\
            optflags=-O1 debugflags= warnflags= LDFLAGS=-Wl,-rpath,"$PREFIX/lib"
        make -j2 install-nodoc INSTRUBY_OPTS=--exclude=gem
        strip "$PREFIX/bin/ruby" "$PREFIX"/lib/libruby.so""")


def libgc():
    built = build_from_source("libgc", "bookworm", """
        cmake -S . -B out -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib \\
            -DCMAKE_BUILD_TYPE=Release -Dbuild_cord=OFF -Denable_docs=OFF \\
            -DCMAKE_C_FLAGS=-DNO_GETCONTEXT
        make -C out -j2 install/strip""")

    def fill(place):
        link_tree(built, place / "prefix")
        write_script(place / "prefix/bin/libc-cc", compiler_directory() / "cc")

    return cached_build({}, [built], fill) / "prefix"


# The Makefiles of the libraries need a compiler, so their C files are compiled here.
OCAML_RUNTIME = """
    ./configure CC="$CC" --without-zstd $options
    if [ -f runtime/Makefile ]; then make -j2 -C runtime libasmrun.a ocamlrun
    else make -j2 runtime/libasmrun.a runtime/ocamlrun; fi
    mkdir -p "$PREFIX/bin" "$PREFIX/lib/ocaml/stublibs"
    cp runtime/ocamlrun "$PREFIX/bin"
    cp runtime/libasmrun.a "$PREFIX/lib/ocaml"
    compile() { $CC -O2 -g -fPIC -I../../runtime -I. -D_FILE_OFFSET_BITS=64 \
-DCAML_NAME_SPACE "$@"; }
    cd otherlibs/systhreads
    compile -shared st_stubs.c -o "$PREFIX/lib/ocaml/stublibs/dllthreads.so"
    compile -c -DNATIVE_CODE -DTARGET_amd64 -DSYS_linux st_stubs.c
    ar rs "$PREFIX/lib/ocaml/libthreadsnat.a" st_stubs.o
    cd ../unix
    compile -c $(ar t "$base_library/lib$native_unix.a" | sed 's/[.].*/.c/')
    ar rs "$PREFIX/lib/ocaml/lib$native_unix.a" *.o
    $CC -shared *.o -o "$PREFIX/lib/ocaml/stublibs/dll$bytecode_unix.so"
"""


def ocaml(base, release):
    """Only the C parts are built. `base` has the compilers of the version that `release` has."""
    if not base.is_installed:
        pytest.skip(f"OCaml {base.version} is missing; `./dev test` installs it")
    settings = f"base_library={base.library}; " + (
        "native_unix=unixnat bytecode_unix=unixbyt options=--enable-frame-pointers"
        if base.has_domains else "native_unix=unix bytecode_unix=unix options=")
    built = build_from_source("ocaml", release, settings + OCAML_RUNTIME)

    def fill(place):
        overlay_ocaml(base, place / "prefix", compiler_directory() / "cc")
        run("cp", "-r", "--remove-destination", built, place)

    return cached_build({}, [base, built], fill) / "prefix"
