"""Writes LLVM instructions. Python's operators on a `Value` stand for unsigned integer ones."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .instruction import Instruction, Operand
from .types import GLOBAL, PRIVATE, WORD, shape_of, size_bytes


def _operator(instruction: str) -> Callable[[Value, Value | int], Value]:
    return lambda value, other: value.apply(instruction, other)


@dataclass(frozen=True, eq=False)
class Value:
    body: Body
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def apply(self, instruction: str, other: Value | int) -> Value:
        right = other if isinstance(other, Value) else self.body.constant(self.type, other)
        ty = "i1" if instruction[1:4] == "cmp" else self.type
        return self.body.compute(ty, f"{instruction} {self}, {right.name}")

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__ = _operator("icmp ult"), _operator("icmp ule")
    __gt__, __ge__ = _operator("icmp ugt"), _operator("icmp uge")
    equals, differs = _operator("icmp eq"), _operator("icmp ne")

    def __invert__(self) -> Value:
        return self ^ -1

    def cast(self, instruction: str, ty: str) -> Value:
        return self if ty == self.type else self.body.compute(ty, f"{instruction} {self} to {ty}")

    def choose(self, if_true: Value, if_false: Value) -> Value:
        return self.body.compute(if_true.type, f"select {self}, {if_true}, {if_false}")

    def element(self, index: int) -> Value:
        if not self.type.startswith("<"):
            return self
        return self.body.compute(shape_of(self.type)[1], f"extractelement {self}, i32 {index}")

    def pick(self, indices: Sequence[int]) -> Value:
        """A vector of these elements of this one."""
        mask = f"<{len(indices)} x i32> <{', '.join(f'i32 {index}' for index in indices)}>"
        ty = f"<{len(indices)} x {shape_of(self.type)[1]}>"
        return self.body.compute(ty, f"shufflevector {self}, {self.type} undef, {mask}")

    def at(self, index: Value | int, ty: str = "i8") -> Value:
        """This pointer, moved on by `index` values of type `ty`."""
        offset = index if isinstance(index, Value) else f"i64 {index}"
        return self.body.compute(self.type, f"getelementptr {ty}, {self}, {offset}")

    def load(self, ty: str) -> Value:
        alignment = size_bytes(shape_of(ty)[1])
        return self.body.compute(ty, f"load {ty}, {self}, align {alignment}")

    def store(self, value: Value) -> None:
        self.body.do(f"store {value}, {self}, align {size_bytes(shape_of(value.type)[1])}")


class Record:
    """64-bit words, read and written by index, in memory that a kernel shares with its host."""

    def __init__(self, start: Value) -> None:
        self.start = start.cast("inttoptr", GLOBAL)

    def __getitem__(self, word: int) -> Value:
        return (self.start.at(int(word), WORD) if word else self.start).load(WORD)

    def __setitem__(self, word: int, value: Value | int) -> None:
        stored = value if isinstance(value, Value) else self.start.body.word(value)
        (self.start.at(int(word), WORD) if word else self.start).store(stored)

    def after(self, words: Value | int) -> Record:
        return Record(self.start.at(words, WORD))


class Body:
    """A function that is being written, or instructions that are to go into an existing one."""

    def __init__(self, name: str, result: str, types: Sequence[str], prefix: str = "%v") -> None:
        self.name, self.result = name, result
        self._names = (f"{prefix}{number}" for number in itertools.count())
        # If set, the function is inlined even in an unoptimised build.
        self.is_inlined = False
        self.parameters = [Value(self, ty, f"%p{index}") for index, ty in enumerate(types)]
        self._variables: list[str] = []
        self._lines: list[str] = []

    def __str__(self) -> str:
        signature = f"{self.result} @{self.name}({', '.join(map(str, self.parameters))})"
        inlining = "alwaysinline" if self.is_inlined else "noinline"
        head = f"define internal spir_func {signature} convergent {inlining} {{"
        end = ["  ret void"] if self.result == "void" else []
        return "\n".join([head, "entry:", *self._variables, *self._lines, *end, "}"])

    def take(self) -> list[Instruction]:
        """Remove and return what has been written, which must have no control flow."""
        lines, self._lines = self._lines, []
        return list(map(Instruction.parse, lines))

    def do(self, instruction: str | Instruction) -> None:
        self._lines.append(f"  {instruction}")

    def value(self, operand: Operand) -> Value:
        return Value(self, operand.type, operand.name)

    def word(self, number: int) -> Value:
        return Value(self, WORD, str(int(number)))

    def compute(self, ty: str, instruction: str) -> Value:
        value = Value(self, ty, next(self._names))
        self.do(f"{value.name} = {instruction}")
        return value

    def constant(self, ty: str, number: int) -> Value:
        count, element = shape_of(ty)
        if ty == element:
            return Value(self, ty, str(number))
        return Value(self, ty, f"<{', '.join([f'{element} {number}'] * count)}>")

    def vector(self, ty: str, elements: Sequence[Value]) -> Value:
        if not ty.startswith("<"):
            return elements[0]
        value = Value(self, ty, "zeroinitializer")
        for index, element in enumerate(elements):
            value = self.compute(ty, f"insertelement {value}, {element}, i32 {index}")
        return value

    def variable(self, ty: str) -> Value:
        """A pointer to private memory."""
        name = f"%variable{len(self._variables)}"
        self._variables.append(f"  {name} = alloca {ty}")
        return Value(self, PRIVATE, name)

    def call(self, result: str, function: str, *arguments: object) -> Value:
        instruction = f"call spir_func {result} @{function}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.compute(result, instruction)
        self.do(instruction)
        return Value(self, "void", "")

    def leave(self, value: Value | None = None) -> None:
        """Return. A function with no result needs this only to return early."""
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
        counter = self.variable(end.type)
        counter.store(self.constant(end.type, 0))
        with self.repeat(lambda: counter.load(end.type) < end):
            index = counter.load(end.type)
            yield index
            counter.store(index + 1)

    def work_item(self) -> Value:
        return self.call("i64", "_Z12get_local_idj", "i32 0").cast("trunc", "i32")

    def barrier(self) -> None:
        self.call("void", "_Z7barrierj", "i32 1")
