"""Writes the text of an LLVM function. Python's operators stand for unsigned integer ones."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

PRIVATE, GLOBAL, SHARED = "ptr", "ptr addrspace(1)", "ptr addrspace(3)"
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}


def shape_of(kind: str) -> tuple[int, str]:
    """The number of elements in a type, and their type."""
    vector = re.fullmatch(r"<(\d+) x (.+)>", kind)
    return (int(vector[1]), vector[2]) if vector else (1, kind)


def size_bytes(kind: str) -> int:
    count, element = shape_of(kind)
    if element.startswith("ptr"):
        return count * 8
    return count * (_FLOAT_BYTES.get(element) or -(-int(element[1:]) // 8))


def _operator(instruction: str) -> Callable[[Value, Value | int], Value]:
    return lambda value, other: value.apply(instruction, other)


@dataclass(frozen=True, eq=False)
class Value:
    body: Body
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    def apply(self, instruction: str, other: Value | int) -> Value:
        right = other if isinstance(other, Value) else self.body.constant(self.kind, other)
        kind = "i1" if instruction[1:4] == "cmp" else self.kind
        return self.body.compute(kind, f"{instruction} {self}, {right.name}")

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__ = _operator("icmp ult"), _operator("icmp ule")
    __gt__, __ge__ = _operator("icmp ugt"), _operator("icmp uge")
    equals, differs = _operator("icmp eq"), _operator("icmp ne")

    def __invert__(self) -> Value:
        return self ^ -1

    def cast(self, instruction: str, kind: str) -> Value:
        return (
            self
            if kind == self.kind
            else self.body.compute(kind, f"{instruction} {self} to {kind}")
        )

    def choose(self, if_true: Value, if_false: Value) -> Value:
        return self.body.compute(if_true.kind, f"select {self}, {if_true}, {if_false}")

    def element(self, index: int) -> Value:
        if not self.kind.startswith("<"):
            return self
        return self.body.compute(shape_of(self.kind)[1], f"extractelement {self}, i32 {index}")

    def pick(self, indices: Sequence[int]) -> Value:
        """A vector of these elements of this one."""
        mask = f"<{len(indices)} x i32> <{', '.join(f'i32 {index}' for index in indices)}>"
        kind = f"<{len(indices)} x {shape_of(self.kind)[1]}>"
        return self.body.compute(kind, f"shufflevector {self}, {self.kind} undef, {mask}")

    def at(self, index: Value | int, kind: str = "i8") -> Value:
        """This pointer, moved on by `index` values of type `kind`."""
        offset = index if isinstance(index, Value) else f"i64 {index}"
        return self.body.compute(self.kind, f"getelementptr {kind}, {self}, {offset}")

    def load(self, kind: str) -> Value:
        alignment = size_bytes(shape_of(kind)[1])
        return self.body.compute(kind, f"load {kind}, {self}, align {alignment}")

    def store(self, value: Value) -> None:
        self.body.do(f"store {value}, {self}, align {size_bytes(shape_of(value.kind)[1])}")


class Body:
    """One function, as it is being written."""

    def __init__(self, name: str, result: str, parameters: Sequence[str]) -> None:
        self.name, self.result = name, result
        # Whether its callers get a copy of it, even in an unoptimised build.
        self.is_inlined = False
        self.parameters = [Value(self, kind, f"%p{index}") for index, kind in enumerate(parameters)]
        self._variables: list[str] = []
        self._lines: list[str] = []

    def __str__(self) -> str:
        signature = f"{self.result} @{self.name}({', '.join(map(str, self.parameters))})"
        inlining = "alwaysinline" if self.is_inlined else "noinline"
        head = f"define internal spir_func {signature} convergent {inlining} {{"
        return "\n".join([head, "entry:", *self._variables, *self._lines, "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def compute(self, kind: str, instruction: str) -> Value:
        value = Value(self, kind, f"%v{len(self._lines)}")
        self.do(f"{value.name} = {instruction}")
        return value

    def constant(self, kind: str, number: int) -> Value:
        count, element = shape_of(kind)
        if kind == element:
            return Value(self, kind, str(number))
        return Value(self, kind, f"<{', '.join([f'{element} {number}'] * count)}>")

    def vector(self, kind: str, elements: Sequence[Value]) -> Value:
        if not kind.startswith("<"):
            return elements[0]
        value = Value(self, kind, "zeroinitializer")
        for index, element in enumerate(elements):
            value = self.compute(kind, f"insertelement {value}, {element}, i32 {index}")
        return value

    def variable(self, kind: str) -> Value:
        """A pointer to private memory."""
        name = f"%variable{len(self._variables)}"
        self._variables.append(f"  {name} = alloca {kind}")
        return Value(self, PRIVATE, name)

    def call(self, result: str, function: str, *arguments: object) -> Value:
        instruction = f"call spir_func {result} @{function}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.compute(result, instruction)
        self.do(instruction)
        return Value(self, "void", "")

    def leave(self, value: Value | None = None) -> None:
        self.do(f"ret {value or 'void'}")

    def _branch(self, condition: Value) -> str:
        label = f"b{len(self._lines)}"
        self._lines += [f"  br {condition}, label %{label}, label %{label}.end", f"{label}:"]
        return f"{label}.end"

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        end = self._branch(condition)
        yield
        if not self._lines[-1].startswith("  ret "):
            self.do(f"br label %{end}")
        self._lines.append(f"{end}:")

    @contextlib.contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """A `while` loop."""
        head = f"loop{len(self._lines)}"
        self._lines += [f"  br label %{head}", f"{head}:"]
        end = self._branch(condition())
        yield
        self._lines += [f"  br label %{head}", f"{end}:"]

    @contextlib.contextmanager
    def count(self, end: Value) -> Iterator[Value]:
        """A loop over `range(end)`."""
        counter = self.variable(end.kind)
        counter.store(self.constant(end.kind, 0))
        with self.repeat(lambda: counter.load(end.kind) < end):
            index = counter.load(end.kind)
            yield index
            counter.store(index + 1)

    def work_item(self) -> Value:
        return self.call("i64", "_Z12get_local_idj", "i32 0").cast("trunc", "i32")

    def barrier(self) -> None:
        self.call("void", "_Z7barrierj", "i32 1")


_BUILT_INS = {
    "_Z12get_local_idj": "i64 @{}(i32)",
    "_Z27__spirv_ReadClockKHR_Rulongi": "i64 @{}(i32)",
    "_Z4sqrtd": "double @{}(double)",
    "_Z7barrierj": "void @{}(i32) convergent",
}


def append(llir: str, additions: Sequence[object]) -> str:
    """The module with these functions and variables, and the built-ins that they call."""
    added = "\n".join(map(str, additions))
    declarations = [
        f"declare spir_func {signature.format(name)}"
        for name, signature in _BUILT_INS.items()
        if f"@{name}(" in added and f"@{name}(" not in llir
    ]
    return "\n".join([llir, added, *declarations, ""])
