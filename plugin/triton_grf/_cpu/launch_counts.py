"""Counts the launches of all a program's processes, and the passing tests that made none.

Each process appends lines to one file: a kind, a test and a kernel, with tabs between them.
"""

from __future__ import annotations

import ast
import contextlib
import os
from pathlib import Path

from .._core.counts import plural

COUNTS_VARIABLE = "_TRITON_GRF_LAUNCH_COUNTS"
_LAUNCH, _PASSED, _COMPARISON = "launch", "passed", "comparison"
_MOST_KERNELS_NAMED = 5


def _append(*fields: str) -> None:
    if path := os.environ.get(COUNTS_VARIABLE):
        line = "\t".join(map(ascii, fields)) + "\n"
        # A process that outlives the command finds the folder gone.
        with contextlib.suppress(FileNotFoundError), open(path, "ab", buffering=0) as file:
            file.write(line.encode())


def _current_test() -> str:
    """Pytest names the test, with its phase, in a variable that child processes inherit."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def note_launch(kernel: str) -> None:
    _append(_LAUNCH, _current_test(), kernel)


def note_comparison(kernel: str, reason: str | None) -> None:
    """`reason` says why a launch was not compared with its source, and takes the test's place."""
    _append(_COMPARISON, reason or "", kernel)


def note_that_test_passed() -> None:
    _append(_PASSED, _current_test(), "")


def summary(path: Path, *, ended_well: bool) -> str:
    launches, kernels, launching, passed = 0, set(), set(), set()
    reasons: dict[str, str] = {}
    with path.open("a+", encoding="ascii") as lines:
        lines.seek(0)
        for kind, test, kernel in (line.split("\t") for line in lines):
            if kind == ascii(_PASSED):
                passed.add(test)
            elif kind == ascii(_COMPARISON):
                # One launch that was compared is enough.
                name = ast.literal_eval(kernel)
                reasons[name] = reasons.get(name, test) and ast.literal_eval(test)
            else:
                launches += 1
                kernels.add(kernel)
                launching.add(test)
    counts = plural(launches, "launch", "launches"), plural(len(kernels), "kernel")
    text = " of ".join(counts) if launches else "no kernel was launched"
    if passed:
        tests = plural(len(passed), "passing test")
        text += f"; {len(passed - launching):,} of {tests} launched none"
    if ended_well and not launches:
        text += ": does the program skip them, set TRITON_INTERPRET, or need --any-device?"
    if left_out := [f"{name}, as {reason}" for name, reason in sorted(reasons.items()) if reason]:
        count = plural(len(left_out), "kernel was", "kernels were")
        named = "; ".join(left_out[:_MOST_KERNELS_NAMED])
        text = f"{count} not checked for miscompiles: {named}\n{text}"
    return text
