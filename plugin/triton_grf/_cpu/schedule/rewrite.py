"""Puts a module's kernel under the control block."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..llvm.calls import Operand
from ..llvm.emit import GLOBAL, SHARED, Body, Value, append
from ..llvm.function import CALLEE, FUNCTION, Function, with_callers
from ..llvm.records import WORD, Record
from . import stops
from .control import ADDRESS, Control, control
from .resumable import Frame, make_resumable
from .serial import PROGRAM, RESUMPTION_PARAMETERS, Serial
from .waits import Wait

# Of the guards and the models, whose loops are short.
_OUR_PREFIX = "triton_grf"
_ENTER = "triton_grf_enter"
_GROUP_ID, _LOCAL_ID = "_Z12get_group_idj", "_Z12get_local_idj"
_ANSWERS = {_GROUP_ID: Control.PROGRAM_X, "_Z14get_num_groupsj": Control.GRID_X}
_BARRIERS = ("_Z7barrierj", "_Z22__spirv_ControlBarrieriii")
_WRITE = re.compile(r"(?:store .*,|atomicrmw \w+|cmpxchg) ptr addrspace\(1\) ")
_WRITING_CALL = re.compile(r"(?i)Predicated_?Store|block_?(?:store|write)")
_SHARED_VARIABLE = re.compile(r"^(@global_smem\S*) = .*addrspace\(3\) global", re.MULTILINE)


def _own_functions(llir: str) -> dict[str, str]:
    """The text of each function that Triton compiled, by its name."""
    return {
        found[1]: found[0]
        for found in FUNCTION.finditer(llir)
        if not found[1].startswith(_OUR_PREFIX) or "spir_kernel" in found[0].partition("@")[0]
    }


def _with_functions(llir: str, texts: dict[str, str]) -> str:
    return FUNCTION.sub(lambda found: texts.get(found[1], found[0]), llir)


def with_resumable_kernel(llir: str, waits: Sequence[Wait]) -> tuple[str, Frame]:
    texts = _own_functions(llir)
    kernel = next(each for each in map(Function, texts.values()) if each.is_kernel)
    writers = {name for name, text in texts.items() if _WRITE.search(text)}
    writers.update(filter(_WRITING_CALL.search, CALLEE.findall(llir)))
    frame = make_resumable(kernel, waits, with_callers(llir, writers))
    return _with_functions(llir, {kernel.name: str(kernel)}), frame


def _define_query(built_in: str, first_word: Control) -> Body:
    body = Body(f"{_OUR_PREFIX}{built_in}", WORD, ["i32"])
    body.is_inlined = True
    (axis,) = body.parameters
    answer = control(body).after(axis)[first_word]
    body.leave(answer + body.call(WORD, built_in, axis) if built_in == _GROUP_ID else answer)
    return body


def _define_enter() -> Body:
    body = Body(_ENTER, "void", [GLOBAL])
    body.is_inlined = True
    (block,) = body.parameters
    Value(body, SHARED, ADDRESS).store(block.cast("ptrtoint", WORD))
    with body.when(body.work_item().equals(0)):
        started = Record(block).after(Control.STARTED).start
        body.compute(WORD, f"atomicrmw add {started}, {WORD} 1 monotonic")
    body.leave()
    return body


def _in_parallel(kernel: Function) -> list[object]:
    block = Operand(GLOBAL, "%triton_grf.control")
    kernel.add_parameter(block)
    kernel.add_entry(f"  call spir_func void @{_ENTER}({block})", f"  br label {kernel.entry}")
    return [_define_enter()]


def _in_one_group(kernel: Function, serial: Serial, llir: str) -> list[object]:
    """The kernel becomes a function, which a new kernel calls."""
    kinds = [each.kind for each in kernel.parameters]
    if serial.turns:
        del kinds[-RESUMPTION_PARAMETERS:]
    variable = _SHARED_VARIABLE.search(llir)
    outer = serial.define_kernel(kernel.name, kinds, variable[1] if variable else None)
    kernel.prefix, kernel.name = "define internal spir_func void ", PROGRAM
    kernel.notes = "".join(re.findall(r" !dbg !\d+", kernel.notes)) + " "
    return [outer, serial.define_next(), *(serial.turns.functions(llir) if serial.turns else ())]


def under_control(llir: str, serial: Serial | None) -> str:
    """The kernel takes the control block after its own parameters, and then an observer's state."""
    functions = {name: Function(text) for name, text in _own_functions(llir).items()}
    stopping = with_callers(llir, (name for name, each in functions.items() if each.loops()))
    meeting = with_callers(llir, _BARRIERS)
    additions = [
        f"{ADDRESS} = internal addrspace(3) global i64 undef, align 8",
        stops.define_test(),
    ]
    for name, each in functions.items():
        if each.is_kernel or name in stopping:
            stops.add_tests(each, stopping, meeting, at_entry=each.is_kernel and not serial)
    kernel = next(each for each in functions.values() if each.is_kernel)
    additions += _in_one_group(kernel, serial, llir) if serial else _in_parallel(kernel)
    # A launch may be of a part of the grid, or of one work-group that stands for all.
    answers = _ANSWERS | ({_LOCAL_ID: Control.WORK_ITEM} if serial and serial.played else {})
    query = re.compile(rf"@(?=(?:{'|'.join(answers)})\()")
    texts = {name: query.sub(f"@{_OUR_PREFIX}", str(each)) for name, each in functions.items()}
    additions += (_define_query(*answer) for answer in answers.items() if answer[0] in llir)
    return append(_with_functions(llir, texts), additions)
