"""Joins the loads that LLVM has split one vector load into, so that one guard serves them all."""

from __future__ import annotations

import re

from ..llvm.emit import GLOBAL, size_bytes

_GLOBAL = re.escape(GLOBAL)
_RUN = re.compile(
    r"^  (?P<first>%[\w.]+) = load (?P<kind>i8|i16|i32|i64|half|float|double), "
    rf"{_GLOBAL} (?P<base>%[\w.]+), align (?P<alignment>\d+)(?P<notes>, .*|)\n"
    rf"(?:  (?P<next>%[\w.]+) = getelementptr [a-z ]*i8, {_GLOBAL} (?P=base), i64 \d+.*\n"
    rf"  %[\w.]+ = load (?P=kind), {_GLOBAL} (?P=next), align \d+(?P=notes)\n)+",
    re.MULTILINE,
)
_OFFSET = re.compile(r", i64 (\d+)")


def _joined(run: re.Match[str]) -> str:
    lines, step = run[0].splitlines(), size_bytes(run["kind"])
    offsets = [0, *map(int, _OFFSET.findall(run[0]))]
    size = len(offsets) * step
    if offsets != list(range(0, size, step)) or int(run["alignment"]) % size:
        return run[0]
    vector, name = f"<{len(offsets)} x {run['kind']}>", f"%joined.{run['first'][1:]}"
    load = f"  {name} = load {vector}, {GLOBAL} {run['base']}, align {run['alignment']}"
    for index, line in enumerate(lines[::2]):
        lines[2 * index] = f"{line.partition('=')[0]}= extractelement {vector} {name}, i32 {index}"
    return "\n".join([load + run["notes"], *lines, ""])


def join_loads(llir: str) -> str:
    return _RUN.sub(_joined, llir)
