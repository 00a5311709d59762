"""Gives bodies to the sub-group functions that a kernel's LLVM IR declares.

The runtime has sub-groups only where it vectorises, which takes it seconds for a large kernel.
Unoptimised, it builds a hundred times faster, but every work-item is then a sub-group of its own.
These bodies exchange values through shared memory instead. Their barriers are safe because Triton
keeps control flow around sub-group operations uniform over the whole work-group.
"""

from __future__ import annotations

import re
from collections.abc import Callable

_DECLARATION = re.compile(
    r"^declare .*?spir_func (?:(?:noundef|signext|zeroext) )*(?P<type>\w+) "
    r"@(?P<symbol>_Z(?P<length>\d+)(?P<mangled>\w+))\((?P<parameters>.*)\)[^()\n]*$",
    re.MULTILINE,
)
_PARAMETER_TYPE = re.compile(r"(?:^|, )(<\d+ x \w+>|ptr addrspace\(\d\)|\w+)")
_NEEDED = {
    "_Z12get_local_idj": "declare spir_func i64 @_Z12get_local_idj(i32)",
    "_Z7barrierj": "declare spir_func void @_Z7barrierj(i32) convergent",
}
_SLOTS = "@triton_grf_lanes"
_BARRIER = "call spir_func void @_Z7barrierj(i32 1)"
_CLUSTERED_PARAMETERS = 4

_SOURCE_LANES = {
    "sub_group_shuffle": "add i32 %p1, 0",
    "sub_group_shuffle_xor": "xor i32 %lane, %p1",
    "sub_group_shuffle_up": "sub i32 %lane, %p1",
    "sub_group_shuffle_down": "add i32 %lane, %p1",
}
_INSTRUCTIONS = {
    "IAdd": "add",
    "FAdd": "fadd",
    "IMul": "mul",
    "FMul": "fmul",
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
    "LogicalAnd": "and",
    "LogicalOr": "or",
    "LogicalXor": "xor",
}
_COMPARISONS = {
    "SMin": "icmp slt",
    "UMin": "icmp ult",
    "SMax": "icmp sgt",
    "UMax": "icmp ugt",
    "FMin": "fcmp olt",
    "FMax": "fcmp ogt",
}


def _slot(name: str, item: str) -> str:
    return f"%{name} = getelementptr i64, ptr addrspace(3) {_SLOTS}, i32 {item}"


def _publish(kind: str, value: str) -> list[str]:
    """Make each work-item's value readable by the others. A boolean is stored as a byte."""
    if kind == "i1":
        return [f"%byte = zext i1 {value} to i8", *_publish("i8", "%byte")]
    return [_slot("mine", "%item"), f"store {kind} {value}, ptr addrspace(3) %mine", _BARRIER]


def _fetch(name: str, kind: str, item: str) -> list[str]:
    if kind == "i1":
        return [*_fetch(f"{name}.byte", "i8", item), f"%{name} = icmp ne i8 %{name}.byte, 0"]
    return [_slot(f"{name}.at", item), f"%{name} = load {kind}, ptr addrspace(3) %{name}.at"]


def _shuffle(name: str, kind: str, simd: int) -> list[str]:
    return [
        *_publish(kind, "%p0"),
        f"%wanted = {_SOURCE_LANES[name]}",
        f"%wrapped = and i32 %wanted, {simd - 1}",
        "%first = sub i32 %item, %lane",
        "%source = add i32 %first, %wrapped",
        *_fetch("result", kind, "%source"),
        _BARRIER,
        f"ret {kind} %result",
    ]


def _combine(operation: str, kind: str) -> list[str]:
    if operation in _INSTRUCTIONS:
        return [f"%combined = {_INSTRUCTIONS[operation]} {kind} %left, %right"]
    better = [f"%better = {_COMPARISONS[operation]} {kind} %right, %left"]
    if not operation.startswith("F"):
        return [*better, f"%combined = select i1 %better, {kind} %right, {kind} %left"]
    return [
        *better,
        f"%missing = fcmp uno {kind} %left, %left",
        "%take = or i1 %better, %missing",
        f"%combined = select i1 %take, {kind} %right, {kind} %left",
    ]


def _reduction(operation: str, kind: str, lanes: str) -> list[str]:
    """A butterfly, so that rounding errors grow as on a GPU. Operands: scope, mode, value."""
    return [
        "br label %step",
        "step:",
        f"%left = phi {kind} [ %p2, %entry ], [ %combined, %step ]",
        f"%span = phi i32 [ {lanes}, %entry ], [ %half, %step ]",
        "%half = lshr i32 %span, 1",
        *_publish(kind, "%left"),
        "%source = xor i32 %item, %half",
        *_fetch("right", kind, "%source"),
        _BARRIER,
        *_combine(operation, kind),
        "%more = icmp ugt i32 %half, 1",
        "br i1 %more, label %step, label %done",
        "done:",
        f"ret {kind} %combined",
    ]


def _block_write(pointer: str, vector: str, simd: int) -> list[str]:
    """Lanes read each other's part straight after, relying on lock step: hence the barriers."""
    shape = re.fullmatch(r"<(\d+) x (\w+)>", vector)
    count, kind = (int(shape[1]), shape[2]) if shape else (1, vector)
    body = [_BARRIER]
    for index in range(count):
        if shape:
            body.append(f"%part{index} = extractelement {vector} %p1, i32 {index}")
        body += [
            f"%offset{index} = add i32 %lane, {index * simd}",
            f"%at{index} = getelementptr {kind}, {pointer} %p0, i32 %offset{index}",
            f"store {kind} {f'%part{index}' if shape else '%p1'}, {pointer} %at{index}",
        ]
    return [*body, _BARRIER, "ret void"]


def _body(name: str, kind: str, parameters: list[str], simd: int) -> list[str] | None:
    operation = name.removeprefix("__spirv_GroupNonUniform")
    if name in _SOURCE_LANES:
        return _shuffle(name, kind, simd)
    if operation in _INSTRUCTIONS or operation in _COMPARISONS:
        clustered = len(parameters) == _CLUSTERED_PARAMETERS
        return _reduction(operation, kind, "%p3" if clustered else str(simd))
    if name.startswith(("intel_sub_group_block_write", "__spirv_SubgroupBlockWriteINTEL")):
        return _block_write(parameters[0], parameters[1], simd)
    if name == "get_sub_group_local_id":
        return ["ret i32 %lane"]
    if name == "get_sub_group_id":
        return [f"%group = udiv i32 %item, {simd}", "ret i32 %group"]
    return None


def _definer(llir: str, simd: int) -> Callable[[re.Match[str]], str]:
    def define(declaration: re.Match[str]) -> str:
        name = declaration["mangled"][: int(declaration["length"])]
        kind, symbol = declaration["type"], declaration["symbol"]
        parameters = _PARAMETER_TYPE.findall(declaration["parameters"])
        body = _body(name, kind, parameters, simd)
        # Modes 1 and 2 of a group operation are scans.
        if body is None or re.search(rf"@{symbol}\(i32 3, i32 [12], ", llir):
            return declaration[0]
        signature = ", ".join(f"{each} %p{index}" for index, each in enumerate(parameters))
        lines = [
            f"define internal spir_func {kind} @{symbol}({signature}) convergent noinline {{",
            "entry:",
            "%id = call spir_func i64 @_Z12get_local_idj(i32 0)",
            "%item = trunc i64 %id to i32",
            f"%lane = and i32 %item, {simd - 1}",
            *body,
            "}",
        ]
        return "\n".join(lines)

    return define


def emulate(llir: str, simd: int, work_items: int) -> str:
    """`llir` with bodies for the sub-group functions known here. Others are left declared."""
    defined = _DECLARATION.sub(_definer(llir, simd), llir)
    if defined == llir:
        return llir
    # Under their own names, the translator to SPIR-V would still take them for built-ins.
    for symbol in re.findall(
        r"^define internal spir_func \w+ @(_Z\w+)\(.*\nentry:\n%id", defined, re.M
    ):
        defined = defined.replace(f"@{symbol}(", f"@triton_grf{symbol}(")
    missing = [line for symbol, line in _NEEDED.items() if f"@{symbol}(" not in llir]
    slots = f"{_SLOTS} = internal addrspace(3) global [{work_items} x i64] undef, align 8"
    return "\n".join([defined, slots, *missing, ""])
