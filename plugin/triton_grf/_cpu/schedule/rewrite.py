"""Gives a module's kernel the control block, through which the host watches and stops it."""

from __future__ import annotations

import re

from ..llvm.emit import Body, Record, Value
from ..llvm.instruction import Instruction, Operand
from ..llvm.module import Module
from ..llvm.types import GLOBAL, SHARED, WORD
from .control import ADDRESS, Control, control
from .serial import PROGRAM, RESUMPTION_PARAMETERS, Serial
from .stops import add_stop_tests

_ENTER = "triton_grf_enter"
_GROUP_ID, _LOCAL_ID = "_Z12get_group_idj", "_Z12get_local_idj"
_SHARED_VARIABLE = re.compile(r"^(@global_smem\S*) = .*addrspace\(3\) global", re.MULTILINE)


def _answer_queries(module: Module, emulates_work_items: bool) -> None:
    """A launch may be of a part of the grid, or of one work-group that runs every program."""
    words = {_GROUP_ID: Control.PROGRAM_X, "_Z14get_num_groupsj": Control.GRID_X}
    words |= {_LOCAL_ID: Control.WORK_ITEM} if emulates_work_items else {}

    def expand(each: Instruction, body: Body) -> None:
        if each.callee in words:
            answer = control(body).after(body.value(each.operands[0]))[words[each.callee]]
            if each.callee == _GROUP_ID:
                answer += body.call(WORD, _GROUP_ID, each.operands[0])

    for function in module.functions:
        function.rewrite(expand)


def _run_in_parallel(module: Module) -> None:
    body = Body(_ENTER, "void", [GLOBAL])
    body.is_inlined = True
    Value(body, SHARED, ADDRESS).store(body.parameters[0].cast("ptrtoint", WORD))
    with body.when(body.work_item().equals(0)):
        started = Record(body.parameters[0]).after(Control.STARTED).start
        body.compute(WORD, f"atomicrmw add {started}, {WORD} 1 monotonic, align 8")
    module.add(body)
    kernel, block = module.kernel, Operand(GLOBAL, "%triton_grf.control")
    kernel.add_parameter(block)
    kernel.add_entry(f"call spir_func void @{_ENTER}({block})", f"br label {kernel.entry}")


def _run_serially(module: Module, serial: Serial) -> None:
    """Turn the kernel into a function, which a new kernel calls for each program."""
    kernel, types = module.kernel, [each.type for each in module.kernel.parameters]
    if serial.turns:
        del types[-RESUMPTION_PARAMETERS:]
        module.add(*serial.turns.functions())
    shared = _SHARED_VARIABLE.search(module.preamble)
    module.add(serial.define_next(), serial.define_kernel(kernel.name, types, shared and shared[1]))
    module.added[-1].prefix = "define spir_kernel void "
    kernel.prefix, kernel.name = "define internal spir_func void ", PROGRAM
    kernel.attributes = "".join(re.findall(r" !dbg !\d+", kernel.attributes)) + " "


def add_control(module: Module, serial: Serial | None) -> None:
    """The kernel takes the control block after its own parameters, and then an observer's state."""
    module.add_shared_variable(ADDRESS, WORD)
    _answer_queries(module, bool(serial and serial.emulated_work_items))
    add_stop_tests(module, at_entry=not serial)
    if serial:
        _run_serially(module, serial)
    else:
        _run_in_parallel(module)
