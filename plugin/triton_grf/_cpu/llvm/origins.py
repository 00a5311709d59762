"""Where an instruction of LLVM IR comes from: its line of Python, and its pointer's argument."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote_to_bytes

from .calls import operands, split

_NAME = r'[%@](?:[\w.$-]+|"[^"]*")'
_DEFINITION = re.compile(rf"^  ({_NAME}) = (?:tail )?(\w+) (.*)", re.MULTILINE)
_INCOMING = re.compile(rf"\[ ({_NAME}), ")
# An address passes through these, whole or in parts.
_CARRIERS = frozenset(
    """select bitcast addrspacecast freeze insertelement extractelement shufflevector insertvalue
    extractvalue ptrtoint inttoptr add sub and or shl lshr zext trunc""".split()
)
_METADATA = re.compile(r"^(!\d+) = (?:distinct )?!DI(\w+\(.*)\)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_LIBRARY = re.compile(r"[/\\](?:triton[/\\]language|_inductor[/\\]runtime)[/\\]")
# LLVM prints each byte outside ASCII as a backslash and two hex digits.
_PERCENT = str.maketrans("\\", "%")


def relocated(file: str, compiled_kernel_file: str, kernel_file: str) -> str:
    """Where `file` is now, if the IR is that of an equal kernel in another checkout."""
    old, new = Path(compiled_kernel_file), Path(kernel_file)
    while old.name == new.name and old.name:
        old, new = old.parent, new.parent
    if not Path(file).is_relative_to(old):
        return file
    moved = new / Path(file).relative_to(old)
    return str(moved) if moved.is_file() else file


class Pointers:
    """Follows addresses back through one function."""

    def __init__(self, function: str) -> None:
        self._definitions = {name: rest for name, *rest in _DEFINITION.findall(function)}
        kernel = re.match(r"define [^@]*spir_kernel [^(]*\((.*?)\)[^()]*\{\n", function)
        self._parameters = {
            each.name.rpartition(" ")[2]: position
            for position, each in enumerate(operands(kernel[1]) if kernel else ())
            if each.kind.startswith("ptr")
        }

    def _sources(self, name: str) -> list[str]:
        opcode, text = self._definitions.get(name, ("", ""))
        if opcode == "getelementptr":
            return re.findall(_NAME, split(text)[1])
        if opcode == "phi":
            return _INCOMING.findall(text)
        if opcode == "call" and "sub_group_shuffle" in text:
            return re.findall(_NAME, text)[1:2]
        return re.findall(_NAME, text) if opcode in _CARRIERS else []

    def _is_foreign(self, name: str) -> bool:
        """Whether it is a pointer that was loaded, returned or passed in."""
        opcode, text = self._definitions.get(name, ("", ""))
        if opcode == "inttoptr":
            return not self._reached(name) & self._parameters.keys()
        return opcode in ("load", "call") and bool(re.match(r"[\w <]*\bptr\b[^,@]*[,@]", text))

    def _reached(self, start: str) -> set[str]:
        reached, pending = {start}, [start]
        while pending:
            new = set(self._sources(pending.pop())) - reached
            reached |= new
            pending += new
        return reached

    def is_into_table(self, name: str) -> bool:
        """Whether it points into a variable of the module, as the math library's tables are."""
        return any(each.startswith("@") for each in self._reached(name))

    def is_from_one_lane(self, name: str) -> bool:
        texts = (self._definitions.get(each, ("", ""))[1] for each in self._reached(name))
        return any("sub_group_shuffle" in text for text in texts)

    def before_rounding(self, name: str) -> str | None:
        """The integer address that it is rounded down from, if it is made so to fit a word."""
        opcode, text = self._definitions.get(name, ("", ""))
        source = re.search(_NAME, text) if opcode == "inttoptr" else None
        opcode, text = self._definitions.get(source[0] if source else "", ("", ""))
        exact = re.match(rf"i64 ({_NAME}), -4\b", text)
        return exact[1] if exact and opcode == "and" else None

    def parameters_behind(self, name: str) -> tuple[int, ...] | None:
        """Positions of the kernel's parameters that it may be derived from. None if from others."""
        reached = self._reached(name)
        if any(map(self._is_foreign, reached)):
            return None
        return tuple(at for each, at in self._parameters.items() if each in reached) or None


class Lines:
    """The module's debug information."""

    def __init__(self, llir: str) -> None:
        self._nodes = dict(_METADATA.findall(llir))
        kernel = re.search(r"^define [^@]*spir_kernel .* !dbg (!\d+)", llir, re.MULTILINE)
        self.kernel_file = self._file(kernel[1]) if kernel else ""

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, "")))

    def _file(self, scope: str) -> str:
        fields = self._fields(self._fields(scope).get("file", ""))
        path = os.path.join(*(fields.get(key, "")[1:-1] for key in ("directory", "filename")))
        return os.fsdecode(unquote_to_bytes(path.replace("%", "%25").translate(_PERCENT)))

    def place(self, instructions: Sequence[str]) -> tuple[str, int]:
        """The innermost file and line outside Triton's library, of the first that has a line."""
        for node in re.findall(r"!dbg (!\d+)", "\n".join(instructions)):
            location = self._fields(node)
            while "inlinedAt" in location and _LIBRARY.search(self._file(location["scope"])):
                location = self._fields(location["inlinedAt"])
            if line := int(location.get("line", 0)):
                return self._file(location["scope"]), line
        return self.kernel_file, 0
