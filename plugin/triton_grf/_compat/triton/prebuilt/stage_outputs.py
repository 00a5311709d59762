"""The `asm` of a served kernel. Few programs read its IR, which is slow to unpack."""

from __future__ import annotations

from collections import UserDict
from typing import Any

from ...._bundle.records import Entry, unpacked


class StageOutputs(UserDict[str, Any]):
    """Triton's own `asm`, and the entry's IR, which is unpacked when it is asked for."""

    def __init__(self, own: dict[str, Any], entry: Entry) -> None:
        self._packed = entry.ir
        self.data = own
        own.update(dict.fromkeys(self._packed))

    def __getitem__(self, name: str) -> Any:
        if (output := self.data[name]) is None and name in self._packed:
            output = self.data[name] = unpacked(self._packed[name]).decode()
        return output
