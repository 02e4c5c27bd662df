"""Generates random OCaml types and values, and asks the real toplevel how it prints them."""

import random
import re
from dataclasses import dataclass
from typing import Callable

from support.processes import run

CONTAINERS = """
module Int_map = Map.Make (Int)
module String_set = Set.Make (String)
let keep = Sys.opaque_identity
let forced value = let cell = lazy (keep value) in ignore (Lazy.force cell); cell
let make_table pairs = Hashtbl.of_seq (List.to_seq pairs)
let make_map pairs = Int_map.of_seq (List.to_seq pairs)
let make_set = String_set.of_list
let make_queue items = Queue.of_seq (List.to_seq items)
let make_buffer text = let buffer = Buffer.create 1 in Buffer.add_string buffer text; buffer
"""

# The toplevel prints containers as <abstr>. There, each is replaced by a constructor with the
# contents that the standard library itself reads from the container.
CONTAINERS_AS_CONTENTS = """
type ('k, 'v) table = Hashtbl of ('k * 'v) list
type 'v map = Map of (int * 'v) list
type set = Set of string list
type 'a queue = Queue of 'a list
type buffer = Buffer of string
let make_table pairs = Hashtbl (List.of_seq (Hashtbl.to_seq (make_table pairs)))
let make_map pairs = Map (Int_map.bindings (make_map pairs))
let make_set items = Set (String_set.elements (make_set items))
let make_queue items = Queue (List.of_seq (Queue.to_seq (make_queue items)))
let make_buffer text = Buffer (Buffer.contents (make_buffer text))
module Hashtbl = struct type ('k, 'v) t = ('k, 'v) table end
module Int_map = struct type 'v t = 'v map end
module String_set = struct type t = set end
module Queue = struct type 'a t = 'a queue end
module Buffer = struct type t = buffer end
"""

FLOATS = ["0.", "-0.", "1.", "-2.5", "0.1", "0.1 +. 0.2", "1. /. 3.", "1e15", "1e22", "-1e-7",
          "123456789012345.", "max_float", "min_float", "5e-324", "nan", "infinity", "neg_infinity"]
PIECES = [b"a", b"Z z", b'"', b"'", b"\\", b"\n", b"\t", b"\r", b"\b", b"\0", b"\x1b", b"\x7f",
          "é".encode(), "→".encode(), "🐫".encode()]


@dataclass(frozen=True)
class Type:
    text: str
    value: Callable[[], str]  # gives a new random expression of the type


class Generator:
    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.declarations = []
        self.named = []  # each takes the type's argument
        self.names = 0
        for _ in range(count // 3):
            self.declare()
        self.values = {}
        while len(self.values) < count:
            kind = self.type(3)
            if kind.text != "(int -> int)":  # by itself, a function is shown with its name
                self.values[f"v{len(self.values)}"] = (kind.text, self.expression(kind))

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def expression(self, kind):
        """The native compiler lays out a constant in the executable, unless `keep` hides it."""
        return f"(keep ({kind.value()}))" if self.random.random() < 0.3 else f"({kind.value()})"

    def several(self, kind):
        return "; ".join(self.expression(kind) for _ in range(self.random.choice([0, 1, 2, 3, 5])))

    def integer(self, bits):
        least = -2 ** (bits - 1)
        return self.random.choice([0, -1, least, -least - 1, self.random.randint(-999, 999)])

    def text(self, pieces):
        chosen = b"".join(self.random.choices(pieces, k=self.random.randrange(5)))
        return '"' + "".join(f"\\{byte:03}" for byte in chosen) + '"'

    def scalars(self):
        choice = self.random.choice
        return {kind.text: kind for kind in [
            Type("int", lambda: str(self.integer(63))),
            Type("int32", lambda: f"{self.integer(32)}l"),
            Type("int64", lambda: f"{self.integer(64)}L"),
            Type("nativeint", lambda: f"{self.integer(64)}n"),
            Type("float", lambda: choice([*FLOATS, *[repr(self.random.uniform(-99, 99))] * 6])),
            Type("char", lambda: f"'\\{choice([*b''.join(PIECES)]):03}'"),
            Type("string", lambda: self.text(PIECES)),
            Type("bytes", lambda: "Bytes.of_string " + self.text([*PIECES, b"\xff"])),
            Type("bool", lambda: choice(["true", "false"])),
            Type("unit", lambda: "()"),
            Type("(int -> int)", lambda: choice(["succ", "fun x -> x", "max (keep 1)"])),
            Type("Buffer.t", lambda: "make_buffer " + self.text(PIECES)),
            Type("String_set.t", lambda: f"make_set [{self.several(self.scalars()['string'])}]"),
        ]}

    def tuple(self, parts):
        return Type("(" + " * ".join(part.text for part in parts) + ")",
                    lambda: ", ".join(map(self.expression, parts)))

    def type(self, depth):
        choice, scalars = self.random.choice, self.scalars()
        if depth == 0 or self.random.random() < 0.2:
            return choice([*scalars.values(), scalars["float"], scalars["int"]])
        inner, other = self.type(depth - 1), self.type(depth - 1)
        if self.named and self.random.random() < 0.4:
            return choice(self.named)(inner)
        key = scalars[choice(["int", "string"])]
        first, second = self.name("`Tag"), self.name("`lower")

        def one(*forms, kind=inner):
            return lambda: choice(forms).format(self.expression(kind), self.expression(other))

        def many(form, kind=inner):
            return lambda: form.format(self.several(kind))

        return choice([
            self.tuple([inner, other, key][:choice([2, 3])]),
            Type(f"{inner.text} list", many("[{}]")),
            Type(f"{inner.text} array", many("[|{}|]")),
            Type("float array", many("[|{}|]", scalars["float"])),
            Type(f"{inner.text} option", one("None", "Some {}", "Some {}")),
            Type(f"{inner.text} ref", one("ref {}")),
            Type(f"({inner.text}, {other.text}) result", one("Ok {0}", "Error {1}")),
            Type(f"{inner.text} Lazy.t", one("forced {}", "forced {}", "lazy (keep {})")),
            Type(f"[ {first} of {inner.text} | {second} ]", one(first + " {}", second)),
            Type(f"({key.text}, {inner.text}) Hashtbl.t",
                 many("make_table [{}]", self.tuple([key, inner]))),
            Type(f"{inner.text} Int_map.t",
                 many("make_map [{}]", self.tuple([scalars["int"], inner]))),
            Type(f"{inner.text} Queue.t", many("make_queue [{}]")),
        ])

    def record(self, parts):
        labels = [self.name("f") for _ in parts]
        fields = list(zip(labels, parts))
        declared = [self.random.choice(["", "mutable "] if parts[1:] else [""])
                    + f"{label} : {part.text}" for label, part in fields]
        return Type("{" + "; ".join(declared) + "}", lambda: "{" + "; ".join(
            f"{label} = {self.expression(part)}" for label, part in fields) + "}")

    def constructor(self, parts):
        name = self.name("C")
        if not parts:
            return Type(name, lambda: name)
        if self.random.random() < 0.3:
            record = self.record(parts)
            return Type(f"{name} of {record.text}", lambda: f"{name} {record.value()}")
        arguments = self.tuple(parts)
        return Type(f"{name} of {arguments.text[1:-1]}", lambda: f"{name} ({arguments.value()})")

    def declare(self):
        """Adds a type with one parameter. `arguments` is a stack of what that stands for."""
        name, arguments, choice = self.name("t"), [], self.random.choice

        def parameter_value():
            argument = arguments.pop()
            text = argument.value()
            arguments.append(argument)
            return text

        def parts(counts):
            return [choice([Type("'a", parameter_value), self.type(1), self.type(2)])
                    for _ in range(choice(counts))]

        def instance(argument):
            def value():
                arguments.append(argument)
                text = choice(forms).value()
                arguments.pop()
                return text
            return Type(f"{argument.text} {name}", value)

        itself = Type(f"'a {name}", lambda: choice(forms).value())
        number, is_unboxed = self.scalars()["float"], self.random.random() < 0.2
        if is_unboxed:
            forms = [choice([self.record, self.constructor])(choice([parts([1]), [number]]))]
        else:
            forms = choice([
                [self.record(parts([1, 2, 4]))],
                [self.record([number] * choice([1, 2, 3]))],
                [self.constructor(parts([0, 0, 1, 1, 2, 3])) for _ in range(choice([1, 3, 6]))],
                [self.constructor(each) for each in ([], parts([1]), [itself, *parts([0, 1])])],
                [self.tuple(parts([2]))],
            ])
        body = " | ".join(form.text for form in forms)
        self.declarations.append(f"type 'a {name} = {body}" + " [@@unboxed]" * is_unboxed)
        self.named.append(instance)

    def definitions(self):
        """The source of the types and values, and of a record `all` that holds every value."""
        values = self.values.items()
        return "\n".join([
            *self.declarations,
            *(f"let {name} : {kind} = {value}" for name, (kind, value) in values),
            "type all = {" + "; ".join(f"{name} : {kind}" for name, (kind, _) in values) + "}",
            "let all = keep {" + "; ".join(self.values) + "}", ""])


def printed_by_toplevel(ocaml, definitions, names):
    """Maps each name to its value as `ocaml` prints it."""
    script = ["#print_depth 1000", "#print_length 1000000", "Format.set_margin 10_000_000",
              "Format.set_max_indent 9_000_000", CONTAINERS, CONTAINERS_AS_CONTENTS, definitions,
              'print_endline "START"', *(f"let shown = {name}" for name in names), ""]
    output = run(ocaml.tool("ocamlrun"), ocaml.tool("ocaml"), "-noinit", "-noprompt", "-w", "-a",
                 env=ocaml.environment, input=";;\n".join(script)).stdout
    assert "Error:" not in output, output
    texts = re.findall(r"^val shown : [^=]* = (.*)$", output.split("START")[1], re.M)
    return dict(zip(names, texts, strict=True))
