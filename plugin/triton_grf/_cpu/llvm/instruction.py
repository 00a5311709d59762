"""An instruction of LLVM IR, which is printed on one line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from triton_grf_passes.ir.types import split_list

from .types import GLOBAL, TYPE, first_type, shape_of, size_bytes, with_element

IDENTIFIER = r'(?:[\w.$-]+|"[^"]*")'
# Masked loads and stores: SPV_INTEL_predicated_io, and the IGC intrinsics that Triton 3.7.0 calls.
PREDICATED = r"(?:__spirv_|llvm\.genx\.GenISA\.)Predicated"
# The widest access that a lane makes. Triton vectorises only what it knows to be aligned.
MOST_VECTOR_BYTES = 16
_NAME = re.compile(f"[%@]{IDENTIFIER}")
_HEAD = re.compile(rf" *(?:(%{IDENTIFIER}) = )?(?:(?:no|must)?tail )?(\w+) ?(.*)")
_CALL = re.compile(rf"[^@]*@({IDENTIFIER})\((.*)\)")
_TYPED_OPERAND = re.compile(
    rf"(?:[a-z_]+ )*?({TYPE})(?: (?:(?:no(?:undef|nnull|capture|free|alias)|readonly|readnone"
    r"|writeonly|signext|zeroext|align \d+"
    r"|(?:captures|dereferenceable|range|initializes|nofpclass)\(.*?\)+) )*(.*))?"
)
_ORDERING = re.compile(r"(?:^| )(volatile|unordered|monotonic|acquire|release|acq_rel|seq_cst)\b")
_AFTER_OPERANDS = re.compile(rf' to (?:{TYPE})$| syncscope\("\w+"\)|{_ORDERING.pattern}')
CASTS = frozenset(
    """trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast
    addrspacecast""".split()
)


@dataclass(frozen=True)
class Operand:
    type: str
    # A name or a constant. Empty where only a type is given, as for what a load reads.
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def parse_operands(text: str) -> list[Operand]:
    """Reads `TYPE VALUE, TYPE VALUE`. A value with no type has that of the one before it."""
    operands: list[Operand] = []
    for part in split_list(text):
        typed, previous = _TYPED_OPERAND.fullmatch(part), operands[-1].type if operands else part
        operands.append(Operand(typed[1], typed[2] or "") if typed else Operand(previous, part))
    return operands


def rename(text: str, names: Mapping[str, str]) -> str:
    return _NAME.sub(lambda name: names.get(name[0], name[0]), text)


@dataclass(frozen=True)
class Access:
    """An access to global memory. A predicated one is a "load" or a "store" with a mask."""

    opcode: str
    pointer: Operand
    # What is stored, or the operand of an atomic. For a load, only its type counts.
    value: Operand
    alignment_bytes: int
    # "volatile" and the atomic orderings, as far as it has them.
    ordering: str = ""
    mask: Operand | None = None


@dataclass(frozen=True, eq=False)
class Instruction:
    """`RESULT = OPCODE TEXT METADATA`, where the result and the metadata may be empty."""

    result: str
    opcode: str
    text: str
    metadata: str = ""

    @classmethod
    def parse(cls, line: str) -> Instruction:
        code, comma, metadata = line.partition(", !")
        head = _HEAD.match(code)
        assert head, line
        return cls(head[1] or "", head[2], head[3], comma + metadata)

    def __str__(self) -> str:
        return f"{self.result and f'{self.result} = '}{self.opcode} {self.text}{self.metadata}"

    def renamed(self, names: Mapping[str, str]) -> Instruction:
        return replace(self, result=rename(self.result, names), text=rename(self.text, names))

    @cached_property
    def uses(self) -> list[str]:
        """The values, labels and globals that it names."""
        return _NAME.findall(self.text)

    @property
    def location(self) -> str:
        """Its debug location, such as `!12`, if it has one."""
        return self.metadata.partition("!dbg ")[2].partition(",")[0]

    @cached_property
    def _call(self) -> tuple[str, str]:
        found = _CALL.match(self.text) if self.opcode == "call" else None
        return (found[1], found[2]) if found else ("", "")

    @property
    def callee(self) -> str:
        """The symbol that it calls, if it is a call."""
        return self._call[0]

    @property
    def function_name(self) -> str:
        """The callee, demangled."""
        mangled = re.match(r"_Z(\d+)(.*)", self.callee) if self.callee else None
        return mangled[2][: int(mangled[1])] if mangled else self.callee

    @cached_property
    def operands(self) -> list[Operand]:
        """For a call, its arguments."""
        return parse_operands(self._call[1] if self.callee else _AFTER_OPERANDS.sub("", self.text))

    def constant(self, position: int) -> int:
        name = self.operands[position].name
        return int({"true": "1", "false": "0"}.get(name, name))

    @property
    def type(self) -> str:
        """The type of the result, which LLVM prints in a different place for each opcode."""
        if self.opcode in CASTS:
            return self.text.rpartition(" to ")[2]
        if self.opcode == "call":
            return first_type(self.text)
        ty, *others = (each.type for each in self.operands)
        if self.opcode in ("select", "getelementptr", "atomicrmw"):
            return others[0]
        if self.opcode == "cmpxchg":
            return f"{{ {others[0]}, i1 }}"
        if self.opcode in ("icmp", "fcmp"):
            return with_element(ty, "i1")
        if self.opcode == "extractelement":
            return shape_of(ty)[1]
        if self.opcode == "shufflevector":
            return with_element(others[1], shape_of(ty)[1])
        for index in self.operands[1:] if self.opcode == "extractvalue" else ():
            inner = ty[1:-1].strip()
            ty = split_list(inner)[int(index.name)] if ty[0] == "{" else inner.partition(" x ")[2]
        return ty

    @cached_property
    def access(self) -> Access | None:
        if self.callee and re.match(PREDICATED, self.function_name):
            pointer, *rest = self.operands
            stores = self.type == "void"
            value, mask = (rest[0], rest[-1]) if stores else (rest[-1], rest[-2])
            alignment = min(size_bytes(value.type), MOST_VECTOR_BYTES)
            return Access("store" if stores else "load", pointer, value, alignment, mask=mask)
        if self.opcode not in ("load", "store", "atomicrmw", "cmpxchg") or GLOBAL not in self.text:
            return None
        first, second = self.operands[:2]
        value, pointer = (first, second) if self.opcode in ("load", "store") else (second, first)
        written, ordering = self.text.rpartition(" ")[2], " ".join(_ORDERING.findall(self.text))
        is_global = pointer.type == GLOBAL
        return Access(self.opcode, pointer, value, int(written), ordering) if is_global else None
