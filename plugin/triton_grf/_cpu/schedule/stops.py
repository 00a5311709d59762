"""Makes a kernel return soon after the host has asked it to stop.

The CPU device runs work-items one after another up to a barrier, and then resumes all of them at
the barrier that the last one reached. So once one has returned, the last must reach no barrier.
"""

from __future__ import annotations

from ..llvm.emit import Body
from ..llvm.module import BARRIERS, Module
from ..llvm.types import WORD
from .control import Control, control

_IS_STOPPED = "triton_grf_is_stopped"


def add_stop_tests(module: Module, *, at_entry: bool) -> None:
    """Test in each loop, after each call of a function that has one, and at the next barriers."""
    body = Body(_IS_STOPPED, "i1", [])
    body.is_inlined = True
    flag = control(body).after(Control.STOP).start
    body.leave(body.compute(WORD, f"load volatile {WORD}, {flag}, align 8").differs(0))
    module.add(body)
    looping = module.with_callers(each.name for each in module.functions if each.loops())
    with_barrier = module.with_callers(BARRIERS)
    for function in (f for f in module.functions if f is module.kernel or f.name in looping):
        entry, points = function.entry, {(header, 0) for header in function.loops()}
        for label, block in function.blocks.items():
            calls = enumerate(block.instructions, 1)
            points |= {(label, after) for after, each in calls if each.callee in looping}
        if at_entry and function is module.kernel:
            points.add((entry, 0))
        points |= function.next_calls(points, with_barrier)
        result = "void" if function.result == "void" else f"{function.result} zeroinitializer"
        leave = function.add_block(f"ret {result}")
        for point in sorted(points, reverse=True):
            function.branch_if(point, _IS_STOPPED, leave)
        # Given a kernel with two returns and no barrier, the CPU compiler runs only one work-item.
        function.join_returns()
        function.add_entry(f"br label {entry}")
