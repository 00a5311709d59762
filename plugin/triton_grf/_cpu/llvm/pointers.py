"""Follows addresses back through a module, and through its calls, to the kernel's parameters."""

from __future__ import annotations

from collections import defaultdict

from triton_grf_passes.analysis.graph import argument_origins, reachable

from .function import Function
from .instruction import Instruction
from .module import Module

# A value's function, and its name there.
_Node = tuple[Function, str]
# An address passes through these, whole or in parts.
_CARRIERS = frozenset(
    """select bitcast addrspacecast freeze insertelement extractelement shufflevector insertvalue
    extractvalue ptrtoint inttoptr add sub and or shl lshr zext trunc""".split()
)
_SHUFFLE = "sub_group_shuffle"


def _address_sources(each: Instruction) -> list[str]:
    if each.opcode == "getelementptr":
        base = each.operands[1].name
        return [name for name in each.uses if name == base or name[0] == "@"]
    if _SHUFFLE in each.callee:
        return [each.operands[0].name]
    return each.uses if each.opcode in _CARRIERS else []


class Pointers:
    def __init__(self, module: Module) -> None:
        self._definitions: dict[_Node, Instruction] = {}
        self._sources: defaultdict[_Node, list[_Node]] = defaultdict(list)
        functions = {each.name: each for each in module.functions}
        for function in module.functions:
            for phi in (phi for block in function.blocks.values() for phi in block.phis):
                self._sources[function, phi.name] += ((function, v) for v in phi.incoming.values())
            for each in function.instructions():
                self._definitions[function, each.result] = each
                names = _address_sources(each)
                self._sources[function, each.result] += ((function, name) for name in names)
                if callee := functions.get(each.callee):
                    for parameter, given in zip(callee.parameters, each.operands, strict=True):
                        self._sources[callee, parameter.name].append((function, given.name))
        names = [each.name if "ptr" in each.type else "" for each in module.kernel.parameters]
        self._parameters = [(module.kernel, name) for name in names]

    def _is_opaque(self, node: _Node) -> bool:
        """True for a pointer that was loaded, returned by a call, or made from a loaded integer."""
        each = self._definitions.get(node)
        if each and each.opcode == "inttoptr":
            return not argument_origins([node], self._sources, self._parameters)
        return each is not None and each.opcode in ("load", "call") and "ptr" in each.type

    def parameters_behind(self, node: _Node) -> tuple[int, ...]:
        """The positions of the kernel's parameters that it may point into. Empty if unknown."""
        return argument_origins([node], self._sources, self._parameters, self._is_opaque)

    def is_into_global_variable(self, node: _Node) -> bool:
        """True for a pointer into a variable of the module, such as a math library's table."""
        return any(name.startswith("@") for _, name in reachable([node], self._sources))

    def is_from_one_lane(self, node: _Node) -> bool:
        reached = reachable([node], self._sources) & self._definitions.keys()
        return any(_SHUFFLE in self._definitions[each].callee for each in reached)

    def before_rounding(self, node: _Node) -> str | None:
        """If the pointer is an integer address rounded down to a multiple of 4, that integer."""
        cast = self._definitions.get(node)
        if cast and cast.opcode == "inttoptr":
            mask = self._definitions.get((node[0], cast.operands[0].name))
            if mask and mask.opcode == "and" and mask.operands[1].name == "-4":
                return mask.operands[0].name
        return None
