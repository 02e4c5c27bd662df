"""The extension's settings, under `set gcwhy` and `show gcwhy`."""

import gdb


class Prefix(gdb.Command):
    """gcwhy's settings."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        super().__init__(f"{verb} gcwhy", gdb.COMMAND_DATA, gdb.COMPLETE_NONE, True)

    def invoke(self, arguments: str, from_tty: bool) -> None:
        if arguments or self._verb == "set":
            raise gdb.GdbError(f"gcwhy: the settings are {', '.join(_names)}.")
        for name in _names:
            gdb.execute(f"show gcwhy {name}")


class Setting(gdb.Parameter):
    def __init__(self, name: str, summary: str, details: str, value: object,
                 *kind: object) -> None:
        self._name = name
        self.set_doc, self.show_doc, self.__doc__ = f"Set {summary}.", f"Show {summary}.", details
        super().__init__(f"gcwhy {name}", gdb.COMMAND_DATA, *kind)
        self.value = value
        _names.append(name)

    def get_set_string(self) -> str:
        return ""

    def get_show_string(self, value: str) -> str:
        return f"gcwhy {self._name} is {value}."


_names: list[str] = []
print_values: Setting
print_depth: Setting
print_limit: Setting
measure_lines: Setting
preload: Setting


def register() -> None:
    global print_values, print_depth, print_limit, measure_lines, preload
    Prefix("set")
    Prefix("show")
    print_values = Setting(
        "print-values", "whether `print` shows a value or VALUE as gc-show does",
        "`print/x` and `print/r` always show the number.", True, gdb.PARAM_BOOLEAN)
    print_depth = Setting(
        "print-depth", "how many levels of a value `print` shows",
        "As gc-show's --depth; 0 is its default.", 0, gdb.PARAM_ZUINTEGER)
    print_limit = Setting(
        "print-limit", "how many elements of a list or array `print` shows",
        "As gc-show's --limit; 0 is its default.", 0, gdb.PARAM_ZUINTEGER)
    measure_lines = Setting(
        "measure-lines", "what gc-measure prints for each call",
        "A line of text, a line of JSON, or nothing.", "text", gdb.PARAM_ENUM,
        ["text", "json", "off"])
    preload = Setting(
        "preload", "whether gc-record and gc-measure add the recorder to LD_PRELOAD",
        "Without it they use breakpoints, which disturb the times.", True, gdb.PARAM_BOOLEAN)
