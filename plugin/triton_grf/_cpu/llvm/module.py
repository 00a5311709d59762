"""A module of LLVM IR. Its functions are objects, and the rest stays text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from triton_grf_passes.analysis.graph import reachable, reverse

from .emit import Body
from .function import Expansion, Function
from .instruction import IDENTIFIER, Instruction, Operand

_FUNCTION = re.compile(r"^define .*?^}$", re.MULTILINE | re.DOTALL)
_DECLARATION = re.compile(rf"^declare [^@]*@({IDENTIFIER}).*", re.MULTILINE)
BARRIERS = ("_Z7barrierj", "_Z22__spirv_ControlBarrieriii")


def _declaration(call: Instruction) -> str:
    convention = "" if call.callee.startswith("llvm.") else "spir_func "
    types = ", ".join(each.type for each in call.operands)
    return f"declare {convention}{call.type} @{call.callee}({types})"


class Module:
    def __init__(self, llir: str) -> None:
        # Triton's own functions, and those that have been added to them.
        self.functions = [Function(text) for text in _FUNCTION.findall(llir)]
        self.added: list[Function] = []
        self.kernel = next(each for each in self.functions if "spir_kernel" in each.prefix)
        rest = _FUNCTION.sub("", llir)
        self._declarations = {found[1]: found[0] for found in _DECLARATION.finditer(rest)}
        # The target, global variables, attribute groups and metadata.
        self.preamble = _DECLARATION.sub("", rest)
        self._helpers: dict[tuple[str, ...], str] = {}

    def __str__(self) -> str:
        """Declares just what is called. The CPU runtime refuses a declaration of what it lacks."""
        calls = self.external_calls().items()
        declarations = (self._declarations.get(name) or _declaration(call) for name, call in calls)
        return "\n".join(map(str, [self.preamble, *declarations, *self.functions, *self.added, ""]))

    def external_calls(self) -> dict[str, Instruction]:
        """One call of each function that has no definition, by its symbol."""
        defined = {each.name: each for each in (*self.functions, *self.added)}
        every = (each for function in defined.values() for each in function.instructions())
        return {each.callee: each for each in every if each.callee and each.callee not in defined}

    def with_callers(self, names: Iterable[str]) -> set[str]:
        """These functions, and those that call one of them at any depth."""
        every = (*self.functions, *self.added)
        calls = {f.name: {each.callee for each in f.instructions()} for f in every}
        return reachable(names, reverse(calls))

    def add(self, *bodies: Body) -> None:
        self.added += (Function(str(body)) for body in bodies)

    def add_shared_variable(self, name: str, ty: str) -> None:
        self.preamble += f"\n{name} = internal addrspace(3) global {ty} undef, align 64"

    def rewrite(self, expand: Expansion) -> None:
        for function in [*self.functions, *self.added]:
            function.rewrite(expand)

    def call_helper(
        self,
        caller: Body,
        key: tuple[str, ...],
        result: str,
        arguments: Sequence[Operand],
        define: Callable[[Body], object],
    ) -> None:
        """Write a call of the function that `define` writes, once for each key and signature.

        The key's first string becomes a part of the function's name.
        """
        types = [each.type for each in arguments]
        if (key := (*key, result, *types)) not in self._helpers:
            define(body := Body(f"triton_grf_{len(self._helpers)}_{key[0]}", result, types))
            self._helpers[key] = body.name
            self.add(body)
        caller.call(result, self._helpers[key], *arguments)
