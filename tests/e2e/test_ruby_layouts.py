"""Ruby's tables of offsets equal what tests/tools/ruby_layout.py derives from DWARF."""

import os
import re

import pytest

from support.gcwhy import ROOT
from support.processes import run

pytestmark = pytest.mark.unsanitized
TOOL = ROOT / "tests" / "tools" / "ruby_layout.py"
PROBED = {"vm_scan_size": 256}  # how far from the table's offset the reader looks


def file_with_dwarf(ruby):
    """Packaged Rubies lack DWARF, but up to 3.2 they have a header with most of the VM's structs.
    The object space is not in that header."""
    for library in [*ruby.prefix.glob("lib/libruby.so"), ruby.executable]:
        if "vm_core.h" in run("readelf", "-p", ".debug_str", "-p", ".debug_line_str",
                              library).stdout:
            return library
    name = f"rb_mjit_min_header-{ruby.version}.h"
    for header in ruby.prefix.glob(f"include/*/*/{name}"):
        with open("vm.c", "w") as source:
            # The tool reads macros as of this function.
            source.write(f'#include "{header}"\nsize_t rb_gc_count(void) {{ return 0; }}\n')
        run("cc", "-w", "-g3", "-fno-eliminate-unused-debug-types", "-shared", "-fPIC",
            "-o", "vm.so", "vm.c")
        return "vm.so"
    if ruby.series <= (3, 2) and os.environ.get("CI"):
        pytest.fail(f"{name} is missing; `./dev test` installs it")
    pytest.skip(f"{ruby} has neither DWARF nor a header with the VM's structs")


def differences(series, derived):
    """Compiles the tool's output, and compares each field that it sets with the table's."""
    entry, assertions = derived.split("},\n")
    fields = re.findall(r"^ +\.(\S+) = ", entry, re.M)
    assert len(fields) > 60 and assertions.count("\n    _Static_assert") > 20
    checks = "".join(f"if (MAX(table->{field}, derived.{field}) - "
                     f"MIN(table->{field}, derived.{field}) > {PROBED.get(field, 0)}) "
                     f'puts("{field}");\n' for field in fields)
    with open("compare.c", "w") as source:
        source.write(f"""#include "core_reader/ruby/layout.c"
            #include <stdio.h>
            #include <sys/param.h>
            static const struct ruby_layout derived = {entry}}};
            {assertions}
            int main(void) {{
                const struct ruby_layout *table = ruby_layout_of{series};
                {checks}
            }}""")
    run("cc", "-I", ROOT, "-o", "compare", "compare.c")
    return run("./compare").stdout.split()


def test_tables_match_the_dwarf(ruby):
    unused = ["class.includer"] if ruby.series == (3, 1) else []  # the table leaves it out
    assert differences(ruby.series, run(TOOL, file_with_dwarf(ruby)).stdout) == unused


def test_a_file_without_dwarf_is_refused():
    assert "no DWARF for Ruby's VM" in run(TOOL, "/bin/true", status=1).stderr
