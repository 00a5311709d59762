"""Rewrites a kernel's loads into the forms that the guards expect."""

from __future__ import annotations

import re
from dataclasses import replace

from ..llvm.function import Function
from ..llvm.instruction import Instruction
from ..llvm.types import GLOBAL, size_bytes

_SCALAR = re.compile(r"i(8|16|32|64)|half|float|double")


def acquire_in_polls(function: Function) -> None:
    """`tl.atomic_poll` spins on a relaxed load, and has an acquire fence at the same location."""
    fenced = {
        i.location for i in function.instructions() if i.opcode == "fence" and "acq" in i.text
    }
    for block in function.blocks.values() if fenced else ():
        for index, each in enumerate(block.instructions):
            if each.opcode == "load" and each.location in fenced:
                text = each.text.replace(" monotonic,", " acquire,")
                block.instructions[index] = replace(each, text=text)


def _count_adjacent(instructions: list[Instruction], start: int) -> int:
    """How many loads of consecutive elements begin at `start`, each after its own address."""
    first, count = instructions[start], 1
    access = first.access if first.opcode == "load" else None
    if not access or access.ordering or not _SCALAR.fullmatch(access.value.type):
        return 0
    while len(pair := instructions[start + 2 * count - 1 : start + 2 * count + 1]) == 2:
        address, load = pair
        offset = f"i8, {access.pointer}, i64 {count * size_bytes(first.type)}"
        is_next = address.opcode == "getelementptr" and address.text.endswith(offset)
        expected = f"{load.result} = load {first.type}, {GLOBAL} {address.result}, "
        if not (is_next and str(load).startswith(expected) and load.metadata == first.metadata):
            break
        count += 1
    return 0 if access.alignment_bytes % (count * size_bytes(first.type)) else count


def join_loads(function: Function) -> None:
    """Undo LLVM's split of a vector load into scalar ones, so that one guard serves them all."""
    for instructions in (block.instructions for block in function.blocks.values()):
        for start in reversed(range(len(instructions))):
            if (count := _count_adjacent(instructions, start)) < 2:
                continue
            first, name = instructions[start], function.fresh_name()
            vector = f"<{count} x {first.type}>"
            for index in range(count):
                result = instructions[start + 2 * index].result
                text = f"{vector} {name}, i32 {index}"
                instructions[start + 2 * index] = Instruction(result, "extractelement", text)
            text = first.text.replace(first.type, vector, 1)
            instructions.insert(start, replace(first, result=name, text=text))
