"""Removes LLVM's `bfloat` type, which Triton uses from 3.7 and the CPU device lacks.

A value is held as its 16 bits. An operation on it is done in `float`, and its result is rounded.
"""

from __future__ import annotations

import functools
import re

from ..._core.errors import BuildError
from ..llvm.emit import Body
from ..llvm.instruction import Instruction
from ..llvm.module import Module
from ..llvm.types import shape_of
from .floats import from_bf16, to_bf16

_LINE = re.compile(r'^(?![!;]|source_filename).*(?<![\w%@."])bfloat(?![\w."]).*', re.MULTILINE)
_TYPE_NAME = re.compile(r'(?<![\w%@."])bfloat(?![\w."])')
_FLAGS = re.compile(r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|nofpclass\([^)]*\))(?= )")
# Each release of LLVM spells these constants differently, so its own parser is left to read them.
_LITERAL = r"(?:[-+\d]|f0x)[\w.+-]*(?:\(\w+\))?"
_CONSTANT = re.compile(rf"(?<=bfloat ){_LITERAL}|(?<=\[ ){_LITERAL}(?=, %)")
_ARITHMETIC = re.compile(r"f(?:add|sub|mul|div|rem|neg|cmp|pext|ptrunc|pto[su]i)|[su]itofp")
_INTRINSIC = re.compile(r"(llvm\.\w+)\.\w*bf16")


def _as_bits(text: str) -> str:
    parts = _CONSTANT.split(text)
    constants = [f"bitcast (bfloat {each} to i16)" for each in _CONSTANT.findall(text)]
    pairs = zip(parts, [*constants, ""], strict=True)
    return "".join(_TYPE_NAME.sub("i16", part) + constant for part, constant in pairs)


def _define(operation: str, body: Body) -> None:
    """`operation` is an opcode, with any predicate, or an intrinsic as `llvm.NAME`."""
    count, element = shape_of(body.result)
    wide, results = "float" if element == "bfloat" else element, []
    for index in range(count):
        values = [each.element(index) for each in body.parameters]
        values = [from_bf16(each) if each.type == "bfloat" else each for each in values]
        if operation.startswith("llvm."):
            arguments = ", ".join(map(str, values))
            value = body.compute(wide, f"call float @{operation}.f32({arguments})")
        elif operation == "fneg":
            value = body.compute(wide, f"fneg {values[0]}")
        elif len(values) == 2:
            value = values[0].apply(operation, values[1])
        elif operation in ("fpext", "fptrunc"):
            widens = "double" not in values[0].type and wide != "half"
            value = values[0].cast("fpext" if widens else "fptrunc", wide)
        else:
            value = values[0].cast(operation, wide)
        results.append(to_bf16(value) if element == "bfloat" else value)
    body.leave(body.vector(body.result, results))


def replace_arithmetic(module: Module) -> None:
    """Replace each operation that computes with `bfloat` by a call of a function that does not."""

    def expand(each: Instruction, body: Body) -> None:
        intrinsic = _INTRINSIC.fullmatch(each.callee)
        if "bfloat" in each.text and (intrinsic or _ARITHMETIC.fullmatch(each.opcode)):
            operation = intrinsic[1] if intrinsic else each.opcode
            key: tuple[str, ...] = (operation,)
            if operation == "fcmp":
                key += (_FLAGS.sub("", f" {each.text}").split()[0],)
            define = functools.partial(_define, " ".join(key))
            module.call_helper(body, key, each.type, each.operands, define)
        elif each.opcode == "atomicrmw" and each.text.startswith("f") and "bfloat" in each.type:
            raise BuildError(f"it has a bf16 operation with no model here: {each}")

    module.rewrite(expand)
    for call in module.external_calls().values():
        if _TYPE_NAME.search(call.text):
            raise BuildError(f"it has a bf16 operation with no model here: {call}")


def rename_type(llir: str) -> str:
    """Turn `bfloat` into `i16` wherever it is left, which is where values are only moved."""
    if "bfloat" not in llir:
        return llir
    return _LINE.sub(lambda line: _as_bits(_FLAGS.sub("", line[0])), llir)
