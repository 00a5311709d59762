"""Assigns each instruction to the source line that it implements.

IGC's line table has no entry for a DPAS, a block access or a predicated one, so each of those has
the line of whatever instruction comes before it. The IR shows where it can belong.
"""

from __future__ import annotations

from collections import Counter, defaultdict

from triton_grf_passes.analysis.source_ops import Access, Location, SourceLine

from ...._native.disassembly import Instruction

# An access that gives a lane more than this is a vector, and so is not scattered.
WIDEST_ELEMENT_BYTES = 8


def _distance(one: Location, other: Location) -> tuple[bool, int]:
    return one[0] != other[0], abs((one[1] or 0) - (other[1] or 0))


def _dot_near(place: Location, source: dict[Location, SourceLine]) -> Location:
    line = source.get(place, SourceLine())
    fed = [dot for access in line.accesses for dot in access.dots]
    dots = [at for at, other in source.items() if other.dots and not other.has_scalar_dot]
    nearest = min(dots, key=lambda at: _distance(at, place), default=place)
    return fed[0] if fed and not line.dots else nearest


def _fits_loop(instruction: Instruction, line: SourceLine) -> bool:
    """A prefetch for a loop starts before it, but nothing in a loop is for a line outside."""
    return line.accesses_in_loop or not instruction.in_loop


def _matching_accesses(instruction: Instruction, line: SourceLine) -> list[Access]:
    """Those of the line's accesses that the instruction could be a part of."""
    if instruction.is_block and not line.may_use_blocks:
        return []
    if not _fits_loop(instruction, line):
        return []
    is_wide = instruction.is_block or instruction.lane_bytes > WIDEST_ELEMENT_BYTES
    return [
        access
        for access in line.accesses
        if access.is_store == (instruction.kind == "store") and not (is_wide and access.scatter)
    ]


def _redistribute_blocks(
    lines: dict[Location, list[Instruction]], source: dict[Location, SourceLine]
) -> None:
    """IGC gives consecutive block accesses one line. Move one to each line that lacks its own."""
    for at, line in source.items():
        for kind in {"store" if access.is_store else "load" for access in line.accesses}:
            if not line.may_use_blocks or any(each.kind == kind for each in lines[at]):
                continue
            blocks = {
                other: [e for e in code if e.is_block and e.kind == kind and _fits_loop(e, line)]
                for other, code in lines.items()
            }
            if donors := [other for other in blocks if len(blocks[other]) > 1]:
                donor = min(donors, key=lambda other: _distance(other, at))
                pick = max if (at[1] or 0) > (donor[1] or 0) else min
                lines[at].append(pick(blocks[donor], key=lambda each: each.offset))
                lines[donor].remove(lines[at][-1])


def by_line(
    instructions: list[Instruction],
    places: list[Location],
    source: dict[Location, SourceLine],
    num_warps: int,
) -> dict[Location, list[Instruction]]:
    """An access that fits nothing on its line goes to the line with the most bytes missing.

    One on the line of a math function stays there once no bytes are missing.
    """
    lines: dict[Location, list[Instruction]] = defaultdict(list)
    moved: Counter[tuple[Location, bool]] = Counter()
    accessing = {at: line for at, line in source.items() if line.accesses}
    unplaced = []

    def put(place: Location, instruction: Instruction) -> None:
        lines[place].append(instruction)
        moved[place, instruction.kind == "store"] += instruction.warp_bytes * num_warps

    for place, instruction in zip(places, instructions, strict=True):
        is_access = instruction.kind in ("load", "store", "prefetch")
        if is_access and not _matching_accesses(instruction, source.get(place, SourceLine())):
            unplaced.append((place, instruction))
        else:
            put(_dot_near(place, source) if instruction.kind == "dpas" else place, instruction)

    def may_be_look_up(place: Location, each: Instruction) -> bool:
        calls_library = source.get(place, SourceLine()).calls_library
        return calls_library and each.kind != "prefetch" and not each.is_block

    unplaced.sort(key=lambda pair: (not pair[1].is_block, may_be_look_up(*pair)))
    for place, each in unplaced:
        lacking = {
            at: sum(access.size_bytes for access in matching) - moved[at, each.kind == "store"]
            for at, line in accessing.items()
            if (matching := _matching_accesses(each, line))
        }
        if may_be_look_up(place, each):
            lacking = {at: count for at, count in lacking.items() if count > 0}
        ranked = sorted(lacking, key=lambda at: (-max(lacking[at], 0), _distance(at, place)))
        put(ranked[0] if ranked else place, each)
    _redistribute_blocks(lines, source)
    return lines
