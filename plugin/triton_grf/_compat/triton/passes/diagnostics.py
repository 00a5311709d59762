"""Reads what Triton's C++ prints when a pass fails."""

from __future__ import annotations

import re
from pathlib import PurePath

DIAGNOSTIC = re.compile(r"^(.{0,4096}?)(?::(\d+:\d+)\)?)?: error: (.*)", re.MULTILINE)
_FAILING_PASS = re.compile(r"Pipeline failed while executing \[?`(\w+)`")
_ASSERTION = re.compile(r"([^\s:]{1,4096}):(\d+): .*?(Assertion .* failed)")
_FATAL = re.compile(r"^(?:LLVM ERROR|UNREACHABLE executed|Assertion failed).*", re.MULTILINE)
_MAX_CAUSES = 8


def diagnosis(printed: str) -> list[str]:
    """The failing pass, the assertion and each error, a line each."""
    lines = [f"Triton's pass {name} failed" for name in _FAILING_PASS.findall(printed)]
    lines += [
        f"{PurePath(file).name}:{line}: {claim}"
        for file, line, claim in _ASSERTION.findall(printed)
    ]
    lines += _FATAL.findall(printed)
    for place, position, message in DIAGNOSTIC.findall(printed):
        file = place.removeprefix("loc(").strip('"')
        lines.append(f"{file}:{position}: {message}" if position else message)
    return list(dict.fromkeys(lines))[:_MAX_CAUSES]
