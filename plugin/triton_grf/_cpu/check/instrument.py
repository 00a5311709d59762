"""Rewrites a kernel's LLVM IR so that every access to global memory goes through a guard."""

from __future__ import annotations

import contextlib
import functools
import re
from collections import defaultdict
from dataclasses import replace

from triton_grf_passes import IRError, parse
from triton_grf_passes.analysis.atomics import ordering_atomics
from triton_grf_passes.analysis.redundant_loads import ALL_WARP_BITS, redundant_warp_masks

from ..._core.errors import BuildError
from ..llvm.debug_info import DebugInfo
from ..llvm.emit import Body, Value
from ..llvm.function import Function
from ..llvm.instruction import MOST_VECTOR_BYTES, Access, Instruction, Operand
from ..llvm.module import Module
from ..llvm.pointers import Pointers
from ..llvm.types import GLOBAL, WORD, size_bytes
from ..models import block_io
from ..models.model import NotCovered, model_for
from . import guards, races, views
from .guards import GuardKey
from .normalize import join_loads
from .state import MOST_SITES, CheckInfo, Site

_WORK_GROUP_BARRIER = re.compile(r"@_Z7barrierj\(|@_Z22__spirv_ControlBarrieriii\(i32 2,")
_NEARBY_INSTRUCTIONS = 16
# A call costs as much as the guard's work. In a long kernel, inlining would slow the build more.
_MOST_INLINED_GUARDS = 16


class _Instrumenter:
    def __init__(self, module: Module, lanes: int, ttgir: str | None) -> None:
        self._module, self._lanes = module, lanes
        self.debug_info, self._pointers = DebugInfo(module), Pointers(module)
        self.sites: dict[Site, int] = {}
        self.guards: dict[GuardKey, str] = {}
        # Guards are inlined only if there are few. One 2D block access counts as more than that.
        self.guard_calls = 0
        # By source line: the mask of its redundant warps, and whether an atomic on it orders.
        self._redundant = defaultdict[object, int](int)
        self._orders = defaultdict[object, bool](bool)
        with contextlib.suppress(IRError):
            source = parse(ttgir or "")
            for op, mask in redundant_warp_masks(source).items():
                self._redundant[source.source_of(op)] |= mask
            for op, orders in ordering_atomics(source).items():
                self._orders[source.source_of(op)] |= orders

    def instrument(self, function: Function) -> None:
        self._function, self._in_order = function, list(function.instructions())
        self._positions = {each: index for index, each in enumerate(self._in_order)}
        function.rewrite(self._expand)

    def _expand(self, each: Instruction, body: Body) -> None:
        if each.access:
            self._guard_access(each, each.access, body)
        elif each.callee and _WORK_GROUP_BARRIER.search(each.text):
            body.do(each)
            body.call("void", races.NEXT_PHASE)
        elif model := model_for(each, block_io.MODELS):
            with contextlib.suppress(NotCovered):
                self._guard_block(each, model.key(each), body)

    def _source_of(self, each: Instruction) -> tuple[str, int]:
        """A block access in Triton 3.3 has no line, nor have accesses that LLVM has merged."""
        index = self._positions[each]
        after = self._in_order[index + 1 : index + 2] if "_block_read" in each.callee else []
        before = self._in_order[max(0, index - _NEARBY_INSTRUCTIONS) : index][::-1]
        return self.debug_info.source_of([each, *after, *before])

    def _site(self, each: Instruction, action: str, pointer: Operand) -> Operand:
        place, node = self._source_of(each), (self._function, pointer.name)
        redundant = self._redundant.get(place, ALL_WARP_BITS) if action == "load" else 0
        synthesized = not each.access and self._pointers.is_from_one_lane(node)
        site = Site(action, *place, self._pointers.parameters_behind(node), redundant, synthesized)
        return Operand(WORD, str(self.sites.setdefault(site, len(self.sites))))

    def _guard_for(self, key: GuardKey) -> str:
        return self.guards.setdefault(key, f"triton_grf_guard{len(self.guards)}")

    def _guard_access(self, each: Instruction, access: Access, body: Body) -> None:
        """Call the guard, and use the pointer that it returns."""
        node = self._function, access.pointer.name
        if not node[1].startswith("%") or self._pointers.is_into_global_variable(node):
            return
        key = GuardKey(access.opcode, access.value.type, access.alignment_bytes, bool(access.mask))
        if order := access.ordering:
            may_order = self._orders.get(self._source_of(each), True)
            acquires = "volatile" in order or (may_order and bool(re.search("acq|seq_cst", order)))
            writes, releases = access.opcode != "load", bool(re.search("rel|seq_cst", order))
            key = replace(key, action="atomic", acquires=acquires, writes=writes, releases=releases)
        site, self.guard_calls = self._site(each, key.action, access.pointer), self.guard_calls + 1
        if order and each.opcode != "atomicrmw" and (exact := self._pointers.before_rounding(node)):
            # Triton emulates a 16-bit atomic with atomics on the whole word. Check only its half.
            guard = self._guard_for(replace(key, type="i16", alignment_bytes=2))
            half = body.call(GLOBAL, guard, Value(body, WORD, exact).cast("inttoptr", GLOBAL), site)
            checked = (half.cast("ptrtoint", WORD) & -4).cast("inttoptr", GLOBAL)
        else:
            rest = [access.value] * (key.action == "store") + [access.mask] * key.masked
            checked = body.call(GLOBAL, self._guard_for(key), access.pointer, site, *rest)
        body.do(each.renamed({access.pointer.name: checked.name}))

    def _guard_block(self, call: Instruction, key: tuple[str, ...], body: Body) -> None:
        action = "store" if re.search("(?i)write|store", call.function_name) else "load"
        action = "prefetch" if "prefetch" in call.function_name.lower() else action
        base = next(each for each in call.operands if each.type in (GLOBAL, WORD))
        arguments = [*call.operands, self._site(call, action, base)]
        define = functools.partial(guards.define_block, call, self._lanes, self._guard_for)
        self._module.call_helper(body, key, call.type, arguments, define)
        self.guard_calls += _MOST_INLINED_GUARDS + 1


def instrument(
    module: Module, lanes: int, work_items: int, ttgir: str | None, *, yields: bool
) -> CheckInfo:
    """The guards work only once `Clocks` has given them the state's address."""
    for function in module.functions:
        join_loads(function)
    instrumenter = _Instrumenter(module, lanes, ttgir)
    for function in module.functions:
        instrumenter.instrument(function)
    if len(instrumenter.sites) > MOST_SITES:
        raise BuildError(f"it has over {MOST_SITES:,} lines that access memory, too many to check")
    keys, kernel_file = instrumenter.guards, instrumenter.debug_info.kernel_file
    written = [min(k.alignment_bytes, size_bytes(k.type)) for k in keys if k.action != "load"]
    cell_bytes, acquires = min([MOST_VECTOR_BYTES, *written]), any(key.acquires for key in keys)
    info = CheckInfo(tuple(instrumenter.sites), cell_bytes, yields, acquires, kernel_file)
    module.add_shared_variable(races.STAMPS, f"[{work_items + 1} x {WORD}]")
    module.add(*races.functions(yields), *views.functions(), guards.define_find_region())
    for key, name in keys.items():
        body = guards.define_guard(name, key, info)
        body.is_inlined = instrumenter.guard_calls <= _MOST_INLINED_GUARDS
        module.add(body)
    return info
