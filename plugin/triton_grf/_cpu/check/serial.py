"""Makes one work-group run all of a kernel's programs in turn, so that no finding is by chance."""

from __future__ import annotations

import re

from ..llvm.calls import operands
from ..llvm.emit import GLOBAL, SHARED, Body, Value
from .races import CLOCKS, Record, clock, header, run_of
from .state import PHASE_SHIFT, WARP_SHIFT, Header, Run
from .views import SETTLE

_KERNEL = re.compile(
    r"^define [^@]*spir_kernel void @(?P<name>[^(]+)\((?P<parameters>.*?)\)(?P<notes>[^()]*)\{$",
    re.MULTILINE,
)
_PROGRAM = "triton_grf_program"
_GRID_QUERIES = {"_Z12get_group_idj": Header.PROGRAM_X, "_Z14get_num_groupsj": Header.GRID_X}
_LOCAL_ID = "_Z12get_local_idj"
_SOLITARY = re.compile(
    "|".join([_LOCAL_ID, *_GRID_QUERIES, r"llvm\.(?!genx)", r"_Z\d+__spirv_(ocl_|Predicated)"])
)
_PHASE = 1 << PHASE_SHIFT


def _define_query(built_in: str, first_word: Header) -> Body:
    body = Body(f"triton_grf{built_in}", "i64", ["i32"])
    body.is_inlined = True
    body.leave(header(body).after(body.parameters[0])[first_word])
    return body


def _begin_program(shared: Record, index: Value) -> None:
    first = (shared[Header.LATEST] & -_PHASE) + _PHASE
    shared[Header.FIRST] = shared[Header.LATEST] = run_of(index)[Run.FIRST] = first
    shared[Header.ACQUIRED] = shared[Header.REPLACED] = index.body.constant("i64", 0)
    shared[Header.RUN_COUNT] = index + 1
    for axis in range(3):
        size = shared[Header.GRID_X + axis]
        shared[Header.PROGRAM_X + axis], index = index % size, index // size


def _define_kernel(name: str, kinds: list[str], lanes: int) -> Body:
    body = Body(name, "void", [*kinds, GLOBAL])
    *arguments, state = body.parameters
    shared, item = Record(state), body.work_item().cast("zext", "i64")
    Value(body, SHARED, CLOCKS).store(state.cast("ptrtoint", "i64"))
    programs = shared[Header.GRID_X] * shared[Header.GRID_Y] * shared[Header.GRID_Z]
    done = body.variable("i64")
    done.store(body.constant("i64", 0))
    with body.repeat(lambda: done.load("i64") < programs):
        body.barrier()
        index = done.load("i64")
        done.store(index + 1)
        # Work-items run one after another, so the first to come begins it for all.
        with body.when(shared[Header.RUN_COUNT].equals(index)):
            _begin_program(shared, index)
        clock(body).store(shared[Header.FIRST] | item // lanes << WARP_SHIFT)
        body.call("void", _PROGRAM, *arguments)
    body.barrier()
    body.call("void", SETTLE)
    body.leave()
    return body


def _define_lone_kernel(name: str, kinds: list[str], lanes: int, work_items: int) -> Body:
    body = Body(name, "void", [*kinds, GLOBAL])
    *arguments, state = body.parameters
    shared = Record(state)
    Value(body, SHARED, CLOCKS).store(state.cast("ptrtoint", "i64"))
    programs = shared[Header.GRID_X] * shared[Header.GRID_Y] * shared[Header.GRID_Z]
    with body.repeat(lambda: shared[Header.RUN_COUNT] < programs):
        _begin_program(shared, shared[Header.RUN_COUNT])
        shared[Header.WORK_ITEM] = body.constant("i64", 0)
        with body.repeat(lambda: shared[Header.WORK_ITEM] < work_items):
            item = shared[Header.WORK_ITEM]
            clock(body).store(shared[Header.FIRST] | item // lanes << WARP_SHIFT)
            body.call("void", _PROGRAM, *arguments)
            shared[Header.WORK_ITEM] = item + 1
    body.call("void", SETTLE)
    body.leave()
    return body


def needs_no_group(llir: str) -> bool:
    """Whether its work-items never meet. One can then play them all, which is much quicker."""
    called = re.findall(r"^declare [^@]*@([^(]+)", llir, re.MULTILINE)
    return "addrspace(3) global" not in llir and all(map(_SOLITARY.match, called))


def in_turn(llir: str, lanes: int, played: int | None) -> tuple[str, list[object]]:
    """The module with its kernel as a function, and a kernel that also takes the state.

    With `played`, that kernel is for a single work-item, which plays so many.
    """
    kernel = _KERNEL.search(llir)
    assert kernel
    location = "".join(re.findall(r" !dbg !\d+", kernel["notes"]))
    head = f"define internal spir_func void @{_PROGRAM}({kernel['parameters']}){location} {{"
    llir = llir.replace(kernel[0], head)
    answered = {**_GRID_QUERIES, **({_LOCAL_ID: Header.WORK_ITEM} if played else {})}
    for built_in in answered:
        llir = re.sub(rf"(call [^@\n]*@)({built_in}\()", r"\1triton_grf\2", llir)
    kinds = [each.kind for each in operands(kernel["parameters"])]
    if played:
        outer = str(_define_lone_kernel(kernel["name"], kinds, lanes, played))
    else:
        outer = str(_define_kernel(kernel["name"], kinds, lanes))
    queries = [_define_query(*query) for query in answered.items()]
    return llir, [outer.replace("internal spir_func", "spir_kernel", 1), *queries]
