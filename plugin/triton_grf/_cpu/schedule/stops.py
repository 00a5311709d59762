"""Makes a kernel return soon after the host has asked it to stop.

The CPU device runs work-items one after another up to a barrier, and then all go on from the last
one's. So once one has returned, the last must return too before it comes to any barrier.
"""

from __future__ import annotations

from ..llvm.emit import GLOBAL, Body
from ..llvm.function import Function, callee_of
from ..llvm.records import WORD
from .control import Control, control

_IS_STOPPED = "triton_grf_is_stopped"
# A label, and the index of the line before which the test goes.
_Point = tuple[str, int]


def define_test() -> Body:
    body = Body(_IS_STOPPED, "i1", [])
    body.is_inlined = True
    flag = control(body).after(Control.STOP).start
    body.leave(body.compute(WORD, f"load volatile {WORD}, {GLOBAL} {flag.name}").differs(0))
    return body


def _next_barriers(function: Function, starts: set[_Point], meeting: set[str]) -> set[_Point]:
    found, seen, pending = set(), set(starts), list(starts)
    while pending:
        label, start = pending.pop()
        block = function.blocks[label]
        lines = enumerate(block.lines[start:], start)
        index = next((index for index, line in lines if callee_of(line) in meeting), None)
        if index is not None:
            found.add((label, index))
            continue
        new = {(target, 0) for target in block.successors} - seen
        seen |= new
        pending += new
    return found


def add_tests(function: Function, stopping: set[str], meeting: set[str], *, at_entry: bool) -> None:
    """In each loop, and after each call of `stopping`. Calls of `meeting` have a barrier."""
    points = {(header, 0) for header in function.loops()}
    points |= {
        (label, index + 1)
        for label, block in function.blocks.items()
        for index, line in enumerate(block.lines)
        if callee_of(line) in stopping
    }
    if at_entry:
        points.add((function.entry, 0))
    points |= _next_barriers(function, points, meeting)
    result = "void" if function.result == "void" else f"{function.result} zeroinitializer"
    leave, entry = function.add_block(f"  ret {result}"), function.entry
    for label, index in sorted(points, reverse=True):
        rest, stopped = function.split_block(label, index), function.fresh_name()
        function.blocks[label].lines[-1:] = [
            f"  {stopped} = call spir_func i1 @{_IS_STOPPED}()",
            f"  br i1 {stopped}, label {leave}, label {rest}",
        ]
    # Given a kernel with two returns and no barrier, the CPU compiler runs only one work-item.
    function.join_returns()
    function.add_entry(f"  br label {entry}")
