"""Numbers ops through their locations, to find out what one of Triton's passes does to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..ir.edit import set_location
from ..ir.model import Module, Op

_MARK = re.compile(r'loc\("grf\.(\d+)"\((.+)\)\)')


def mark(module: Module, ops: Sequence[Op]) -> None:
    """Triton's passes give an op's location to its copies, and to the ops that replace it."""
    for number, op in enumerate(ops):
        alias, inner = f"#grf{number}", op.location.strip()[len("loc(") : -1] or "unknown"
        module.aliases[alias] = f'loc("grf.{number}"({inner}))'
        module.trailer += f"\n{alias} = {module.aliases[alias]}\n"
        set_location(op, alias)


def _marks(module: Module) -> Iterator[tuple[Op, re.Match[str]]]:
    for op in module.walk():
        location = op.location.strip()
        if found := _MARK.fullmatch(module.aliases.get(location[len("loc(") : -1], location)):
            yield op, found


def numbers(module: Module) -> dict[Op, int]:
    return {op: int(found[1]) for op, found in _marks(module)}


def unmark(module: Module) -> None:
    for op, found in list(_marks(module)):
        set_location(op, found[2])


def _forms(module: Module) -> dict[int, set[object]]:
    """For each number, the ways in which its op appears."""
    used = {value for op in module.walk() for value in op.operands}
    depths: defaultdict[Op, int] = defaultdict(int)
    for inner in (inner for op in module.walk() if op.name == "scf.for" for inner in op.walk()):
        depths[inner] += 1
    forms = defaultdict[int, set[object]](set)
    for op, number in numbers(module).items():
        is_used = not used.isdisjoint(op.results)
        forms[number].add((op.name, len(op.operands), is_used, depths[op], "block_io" in op.code))
    return dict(forms)


def changed(before: Module, after: Module) -> list[int]:
    """The numbers of the ops that a pass has replaced, removed, or moved into a loop."""
    old, new = _forms(before), _forms(after)
    return [number for number in sorted(old) if old[number] != new.get(number)]
