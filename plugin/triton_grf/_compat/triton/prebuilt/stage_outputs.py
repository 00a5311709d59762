"""The `asm` of a served kernel. Few programs read its IR, which is most of an entry's bytes."""

from __future__ import annotations

from collections import UserDict
from typing import Any

from ...._bundle.records import Entry, unpacked

_IR_STAGES = ("ttir", "ttgir", "llir")


class StageOutputs(UserDict[str, Any]):
    """Triton's own `asm`, and the entry's IR, which is unpacked when it is asked for."""

    def __init__(self, own: dict[str, Any], entry: Entry) -> None:
        self._packed = {name: entry.outputs[name] for name in _IR_STAGES if name in entry.outputs}
        self.data = own
        own.update(dict.fromkeys(self._packed))

    def __getitem__(self, name: str) -> Any:
        if (output := self.data[name]) is None and name in self._packed:
            output = self.data[name] = unpacked(self._packed[name]).decode()
        return output
