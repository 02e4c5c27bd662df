"""Debian's asciidoctor, a real program in pure Ruby, with a generated document of any size."""

from functools import cache
from pathlib import Path

from support.processes import run
from support.ruby import DEBIAN_RUBY

SECTION = """
[[section-{n}]]
== Section {n}

This is *paragraph {n}* of {{product}}, with _emphasis_, `code_{n}`, a <<section-0,reference>> and
a link:page-{n}.html[link]. It has a note.footnote:[Note {n} -- (C) the authors...]

* An item with *bold* text
** A nested item, number {n}
* Another, with "`quotes`"

Term {n}:: Its definition, which mentions {{product}}.

NOTE: Admonition {n} has a sentence of its own.

[source,ruby]
----
def method_{n}(value) # <1>
  value * {n}
end
----
<1> A callout.

.Table {n}
|===
| Name | Count | Remark

| first | {n} | *strong*
| second | {n}0 | _gentle_
|===
"""


def write_document(sections):
    path = Path("document.adoc")
    path.write_text("= A long document\n:toc:\n:product: the product\n"
                    + "".join(SECTION.format(n=n) for n in range(sections)))
    return path


@cache
def library():
    """The directory from which any Ruby can load asciidoctor."""
    script = "print Gem::Specification.find_by_name('asciidoctor').full_require_paths.first"
    return Path(run(DEBIAN_RUBY.executable, "-e", script).stdout)


def load_options():
    """The options of `ruby` that give a program the module Asciidoctor."""
    return ["-W0", "-I", library(), "-r", "asciidoctor"]


def asciidoctor_command(ruby, sections):
    """Converts a new document to document.html."""
    return [ruby.executable, *load_options(), "-e", "Asciidoctor.convert_file(ARGV[0])",
            write_document(sections)]
