"""Rewrites a kernel's LLVM IR so that every access to global memory goes through a guard."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._core.errors import BuildError
from ..llvm.calls import CALL, TYPE, Call, Operand, function_name, operands
from ..llvm.emit import GLOBAL, Body, append, size_bytes
from ..llvm.function import FUNCTION
from ..llvm.origins import Lines, Pointers
from ..models import block_io, predicated
from ..models.model import NotCovered
from . import guards, races, views
from .guards import Shape
from .ordering import blind_atomics
from .replicas import spare_warps
from .state import MOST_SITES, MOST_WARPS, Plan, Site
from .vectors import join_loads

_ACCESS = re.compile(
    r"  (?:%\S+ = )?(?P<opcode>load|store|cmpxchg|atomicrmw)"
    r"(?P<modifiers>(?: atomic| volatile| weak)*)(?:(?<=rmw) \w+)? "
    rf"(?:(?P<first>(?:{TYPE})(?: .+)?), )?ptr addrspace\(1\) (?P<pointer>%[\w.]+)"
    rf"(?:, (?!align)(?P<operand>{TYPE}) )?(?P<order>.*?), align (?P<alignment>\d+)"
)
_BARRIER = re.compile(r"@_Z7barrierj\(|@_Z22__spirv_ControlBarrieriii\(i32 2,")
# The widest access that a lane makes. Triton vectorises only what it knows to be aligned.
_VECTOR_BYTES = 16
_NEARBY_LINES = 16
# A call costs as much as the guard's work. In a long kernel, copies would slow the build more.
_MOST_INLINED_GUARDS = 16


class _Instrumenter:
    def __init__(self, llir: str, lanes: int, ttgir: str | None) -> None:
        self._lines, self._lanes = Lines(llir), lanes
        self.kernel_file = self._lines.kernel_file
        self._spare = spare_warps(ttgir) if ttgir else {}
        self._blind = blind_atomics(ttgir) if ttgir and "tt.atomic_" in ttgir else set()
        self.sites: dict[Site, int] = {}
        self.guards: dict[Shape, str] = {}
        self.blocks: dict[tuple[str, ...], Body] = {}
        self._count = 0

    def _site(self, action: str, pointer: str, *, is_block: bool = False) -> str:
        file, number = self._lines.place(self._nearby)
        spare = self._spare.get((file, number), MOST_WARPS) if action == "load" else 0
        parameters = self._pointers.parameters_behind(pointer)
        other_file = "" if file == self.kernel_file else file
        made_up = is_block and self._pointers.is_from_one_lane(pointer)
        site = Site(action, other_file, number, parameters, spare, made_up)
        return f"i64 {self.sites.setdefault(site, len(self.sites))}"

    def _guard_for(self, shape: Shape) -> str:
        return self.guards.setdefault(shape, f"triton_grf_guard{len(self.guards)}")

    def _guarded(self, line: str, at: int, pointer: str, shape: Shape, *rest: Operand) -> str:
        """The line after a call of its guard, whose result replaces the pointer at offset `at`."""
        self._count += 1
        checked, site = f"%checked{self._count}", self._site(shape.action, pointer)
        arguments = ", ".join([f"{GLOBAL} {pointer}", site, *map(str, rest)])
        call = f"  {checked} = call spir_func {GLOBAL} @{self._guard_for(shape)}({arguments})"
        return f"{call}\n{line[:at]}{checked}{line[at + len(pointer) :]}"

    def _half_atomic(self, line: str, access: re.Match[str], exact: str, shape: Shape) -> str:
        """Triton makes a 16-bit atomic of ones on the whole word. Only its own half counts."""
        self._count += 1
        name, site = f"%half{self._count}", self._site(shape.action, access["pointer"])
        guard = self._guard_for(replace(shape, kind="i16", alignment_bytes=2))
        return (
            f"  {name} = inttoptr i64 {exact} to {GLOBAL}\n"
            f"  {name}.checked = call spir_func {GLOBAL} @{guard}({GLOBAL} {name}, {site})\n"
            f"  {name}.address = ptrtoint {GLOBAL} {name}.checked to i64\n"
            f"  {name}.rounded = and i64 {name}.address, -4\n"
            f"  {name}.word = inttoptr i64 {name}.rounded to {GLOBAL}\n"
            f"{line[: access.start('pointer')]}{name}.word{line[access.end('pointer') :]}"
        )

    def _instruction(self, line: str, access: re.Match[str]) -> str:
        if self._pointers.is_into_table(access["pointer"]):
            return line
        opcode, alignment = access["opcode"], int(access["alignment"])
        stored = operands(access["first"]) if opcode == "store" else []
        kind = stored[0].kind if stored else access["operand"] or access["first"]
        order = access["order"] + access["modifiers"]
        shape = Shape(opcode, kind, alignment)
        if opcode in ("cmpxchg", "atomicrmw") or re.search("atomic|volatile", access["modifiers"]):
            is_blind = self._lines.place(self._nearby) in self._blind
            acquires = "volatile" in order or (
                bool(re.search("acq|seq_cst", order)) and not is_blind
            )
            releases = bool(re.search("rel|seq_cst", order))
            shape = Shape("atomic", kind, alignment, False, acquires, opcode != "load", releases)
            stored = []
            exact = self._pointers.before_rounding(access["pointer"])
            if exact and opcode != "atomicrmw":
                return self._half_atomic(line, access, exact, shape)
        return self._guarded(line, access.start("pointer"), access["pointer"], shape, *stored)

    def _predicated(self, line: str, call: Call) -> str:
        pointer, *rest = call.arguments
        stores = call.result == "void"
        kind, passed = (rest[0].kind, [rest[0], rest[-1]]) if stores else (call.result, [rest[-2]])
        alignment = min(size_bytes(kind), _VECTOR_BYTES)
        shape = Shape("store" if stores else "load", kind, alignment, masked=True)
        at = line.index(f"{pointer.name},", line.index(call.symbol))
        return self._guarded(line, at, pointer.name, shape, *passed)

    def _block(self, line: str, found: re.Match[str], constants: tuple[int, ...]) -> str:
        call = Call.of(found)
        key = (call.symbol, *(call.arguments[position].name for position in constants))
        action = "store" if re.search("(?i)write|store", call.name) else "load"
        if key not in self.blocks:
            name = f"triton_grf_block_{action}{len(self.blocks)}"
            try:
                self.blocks[key] = guards.define_block(name, call, self._lanes, self._guard_for)
            except NotCovered:
                return line
        base = next(each for each in call.arguments if each.kind in (GLOBAL, "i64"))
        site = self._site(action, base.name, is_block=True)
        arguments = ", ".join([*map(str, call.arguments), site])
        target = f"{found['target']} = " if found["target"] else ""
        return f"  {target}call spir_func {call.result} @{self.blocks[key].name}({arguments})"

    def _line(self, line: str) -> str:
        if _BARRIER.search(line):
            return f"{line}\n  call spir_func void @{races.TICK}()"
        if access := _ACCESS.match(line):
            return self._instruction(line, access)
        if found := CALL.match(line):
            name = function_name(found["symbol"])
            if re.match(predicated.NAME, name):
                return self._predicated(line, Call.of(found))
            for model in block_io.MODELS:
                if re.match(model.name, name) and "prefetch" not in name.lower():
                    return self._block(line, found, model.constants)
        return line

    def guard_bodies(self, plan: Plan) -> list[Body]:
        bodies = [guards.define_guard(name, shape, plan) for shape, name in self.guards.items()]
        for body in bodies:
            body.is_inlined = self._count <= _MOST_INLINED_GUARDS and not self.blocks
        return bodies

    def function(self, found: re.Match[str]) -> str:
        self._pointers = Pointers(found[0])
        lines, rewritten = found[0].split("\n"), []
        for index, line in enumerate(lines):
            # Triton 3.3 gives a block access no line, and LLVM none to two that it has merged.
            after = lines[index + 1 : index + 2] if "_block_read" in line else []
            self._nearby = [line, *after, *lines[max(0, index - _NEARBY_LINES) : index][::-1]]
            rewritten.append(self._line(line))
        return "\n".join(rewritten)


def instrument(
    llir: str, lanes: int, work_items: int, ttgir: str | None, *, gives_way: bool
) -> tuple[str, Plan]:
    """The guards work only once `Clocks` has given them the state."""
    instrumenter = _Instrumenter(llir, lanes, ttgir)
    llir = FUNCTION.sub(instrumenter.function, join_loads(llir))
    if len(instrumenter.sites) > MOST_SITES:
        raise BuildError(f"it has over {MOST_SITES:,} lines that access memory, too many to check")
    writes = [shape for shape in instrumenter.guards if shape.action != "load"]
    sizes = [min(shape.alignment_bytes, size_bytes(shape.kind)) for shape in writes]
    cell_bytes = min([_VECTOR_BYTES, *sizes])
    acquires = any(shape.acquires for shape in instrumenter.guards)
    plan = Plan(
        tuple(instrumenter.sites), cell_bytes, gives_way, acquires, instrumenter.kernel_file
    )
    additions = [
        *races.functions(work_items, gives_way),
        *views.functions(),
        guards.define_relocate(),
        *instrumenter.guard_bodies(plan),
        *instrumenter.blocks.values(),
    ]
    return append(llir, additions), plan
