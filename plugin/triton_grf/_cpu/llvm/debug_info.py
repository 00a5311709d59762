"""Reads from a module's metadata which line of Python an instruction comes from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from triton_grf_passes.ir.model import LIBRARY_SOURCE, unescape

from .instruction import Instruction
from .module import Module

_METADATA = re.compile(r"^(!\d+) = (?:distinct )?!DI(\w+\(.*)\)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')


def relocated(file: str, compiled_kernel_file: str, kernel_file: str) -> str:
    """Where `file` is now. Triton's cache may hold an equal kernel from another checkout."""
    old, new = Path(compiled_kernel_file), Path(kernel_file)
    if file == compiled_kernel_file:
        return kernel_file
    while old.name == new.name and old.name:
        old, new = old.parent, new.parent
    if not Path(file).is_relative_to(old):
        return file
    moved = new / Path(file).relative_to(old)
    return str(moved) if moved.is_file() else file


class DebugInfo:
    def __init__(self, module: Module) -> None:
        self._nodes = dict(_METADATA.findall(module.preamble))
        scope = re.search(r"!dbg (!\d+)", module.kernel.attributes)
        self.kernel_file = self._file(scope[1]) if scope else ""

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, "")))

    def _file(self, scope: str) -> str:
        fields = self._fields(self._fields(scope).get("file", ""))
        return unescape(os.path.join(*(fields.get(k, "")[1:-1] for k in ("directory", "filename"))))

    def source_of(self, instructions: Iterable[Instruction]) -> tuple[str, int]:
        """The innermost file and line outside Triton's library, of the first that has a line."""
        for location in (self._fields(each.location) for each in instructions):
            while "inlinedAt" in location and LIBRARY_SOURCE.search(self._file(location["scope"])):
                location = self._fields(location["inlinedAt"])
            if line := int(location.get("line", 0)):
                return self._file(location["scope"]), line
        return self.kernel_file, 0
