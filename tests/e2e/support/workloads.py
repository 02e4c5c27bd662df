"""Real programs, as their packagers built them, with generated inputs of any size."""

from pathlib import Path

FUNCTION = """
type t{n} = A{n} of int | B{n} of string * t{n} | C{n} of t{n} list
let rec size{n} = function
  | A{n} i -> i + {n}
  | B{n} (s, t) -> String.length s + size{n} t
  | C{n} items -> List.fold_left (fun sum t -> sum + size{n} t) 0 items
let show{n} t = Printf.sprintf "%d: %d" {n} (size{n} (C{n} [t; B{n} ("x", t)]))
"""


def ocamlopt_command(ocaml, functions, executable=None):
    """Stops before the assembler, so that the compiler is the only process."""
    Path("input.ml").write_text("".join(FUNCTION.format(n=n) for n in range(functions)))
    # conda-forge's 4.14 does not start without OCAML_PREFIX.
    return ["env", f"OCAMLLIB={ocaml.library}", f"OCAML_PREFIX={ocaml.prefix}",
            executable or ocaml.tool("ocamlopt.opt"),
            "-S", "-stop-after", "scheduling", "-c", "input.ml"]


def menhir_command(levels):
    """A grammar of expressions with this many levels of precedence."""
    operators = " ".join(f"OP{n}" for n in range(levels))
    rules = "".join(f"e{n}: a = e{n} OP{n} b = e{n + 1} {{ a + b }} | a = e{n + 1} {{ a }}\n"
                    for n in range(levels))
    Path("parser.mly").write_text(
        f"%token {operators} NUMBER LEFT RIGHT EOF\n%start <int> main\n%%\n"
        f"main: a = e0 EOF {{ a }}\n{rules}"
        f"e{levels}: NUMBER {{ 1 }} | LEFT a = e0 RIGHT {{ a }}\n")
    return ["/usr/bin/menhir", "--table", "parser.mly"]
