"""Removes LLVM's `bfloat` type, which the CPU device lacks. Triton uses it from 3.7.

A value is held as its 16 bits. What computes with one does so in a float, and rounds.
"""

from __future__ import annotations

import re

from ..._core.errors import BuildError
from ..llvm.calls import TYPE, Operand, operands, split
from ..llvm.emit import Body, append, shape_of
from .floats import from_bf16, to_bf16

_LINE = re.compile(r'^(?![!;]|source_filename).*(?<![\w%@."])bfloat(?![\w."]).*', re.MULTILINE)
_TYPE_NAME = re.compile(r'(?<![\w%@."])bfloat(?![\w."])')
_FLAGS = re.compile(r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|nofpclass\([^)]*\))(?= )")
# Each release of LLVM spells them differently, so its parser is left to read them.
_LITERAL = r"(?:[-+\d]|f0x)[\w.+-]*(?:\(\w+\))?"
_CONSTANT = re.compile(rf"(?<=bfloat ){_LITERAL}|(?<=\[ ){_LITERAL}(?=, %)")
_COMPUTATION = re.compile(
    rf"  (?P<target>%\S+) = (?:(?:tail )?call (?P<returned>{TYPE}) @llvm\.(?P<intrinsic>\w+)\."
    r"\w*bf16\((?P<arguments>.*)\)(?: #\d+)?"
    r"|(?P<operation>f(?:add|sub|mul|div|rem|neg|cmp \w+|pext|ptrunc|pto[su]i)|[su]itofp)"
    rf"(?: nneg)? (?P<kind>{TYPE}) (?P<operands>.*?)(?: to (?P<cast>{TYPE}))?)(?:, !.*)?"
)
_UNMODELLED = re.compile(r"atomicrmw f|^declare .*@(?!llvm\.)")


def _as_bits(text: str) -> str:
    parts = _CONSTANT.split(text)
    constants = [f"bitcast (bfloat {each} to i16)" for each in _CONSTANT.findall(text)]
    pairs = zip(parts, [*constants, ""], strict=True)
    return "".join(_TYPE_NAME.sub("i16", part) + constant for part, constant in pairs)


def _define(name: str, operation: str, result: str, kinds: list[str]) -> Body:
    """`operation` is an instruction, or an intrinsic as `llvm.NAME`."""
    body = Body(name, _as_bits(result), [_as_bits(kind) for kind in kinds])
    count, element = shape_of(result)
    wide, results = "float" if element == "bfloat" else element, []
    for index in range(count):
        values = [each.element(index) for each in body.parameters]
        values = list(map(from_bf16, values)) if "bfloat" in kinds[0] else values
        if operation.startswith("llvm."):
            listed = ", ".join(map(str, values))
            value = body.compute(wide, f"call float @{operation}.f32({listed})")
        elif operation == "fneg":
            value = body.compute(wide, f"fneg {values[0]}")
        elif len(values) == 2:
            value = values[0].apply(operation, values[1])
        elif operation in ("fpext", "fptrunc"):
            widens = "double" not in values[0].kind and wide != "half"
            value = values[0].cast("fpext" if widens else "fptrunc", wide)
        else:
            value = values[0].cast(operation, wide)
        results.append(to_bf16(value) if element == "bfloat" else value)
    body.leave(body.vector(body.result, results))
    return body


def _read(line: re.Match[str]) -> tuple[str, str, list[Operand]]:
    """The operation, its result's type and its operands."""
    if line["intrinsic"]:
        return f"llvm.{line['intrinsic']}", line["returned"], operands(line["arguments"])
    kind, operation = line["kind"], line["operation"]
    result = kind.replace("bfloat", "i1") if operation.startswith("fcmp") else line["cast"] or kind
    return operation, result, [Operand(kind, name) for name in split(line["operands"])]


def remove(llir: str) -> str:
    bodies: dict[tuple[str, ...], Body] = {}
    declarations = set()

    def rewrite(found: re.Match[str]) -> str:
        text = _FLAGS.sub("", found[0])
        if _UNMODELLED.search(text):
            raise BuildError(f"it has a bf16 operation with no model here: {text.strip()}")
        if text.startswith("declare"):
            return ""
        line = _COMPUTATION.fullmatch(text)
        if line is None:
            return _as_bits(text)
        operation, result, inputs = _read(line)
        key = (operation, result, *(each.kind for each in inputs))
        if key not in bodies:
            bodies[key] = _define(f"triton_grf_bf16.{len(bodies)}", operation, result, [*key[2:]])
        if line["intrinsic"] and not re.search(rf"^declare .*@{operation}\.f32\(", llir, re.M):
            declarations.add(
                f"declare float @{operation}.f32({', '.join(['float'] * len(inputs))})"
            )
        arguments = ", ".join(_as_bits(str(each)) for each in inputs)
        callee = f"{bodies[key].result} @{bodies[key].name}"
        return f"  {line['target']} = call spir_func {callee}({arguments})"

    if "bfloat" not in llir:
        return llir
    return append(_LINE.sub(rewrite, llir), [*bodies.values(), *sorted(declarations)])
