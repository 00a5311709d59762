"""The gate's view of a report: its kernels, each with the inputs and the result of every build."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from msgspec import Struct

from ..formatting import items_of
from ..model.details import Count
from ..model.row import Row

# Inductor numbers its kernels in the order in which it writes them.
_ORDINAL = re.compile(r"^(triton_(?:poi|red|per|tem|for|spl|unk)_.*?)_\d+$")
_PYTHON_SOURCE = re.compile(r"(.*\.py):\d+")
_NAME = re.compile(r"\w*")
_Access = Literal["load", "store"]
_ACCESSES: tuple[_Access, ...] = ("load", "store")
SETTINGS = ("compiler", "triton", "policy")

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A build's outcome. The field names are keys of the baseline file."""

    fails: bool = False
    grf: Count | None = None
    spill_bytes: Count | None = None
    dpas: bool | None = False
    # The kinds of access that use 2D block IO.
    block_io: tuple[_Access, ...] = ()
    # The kind of each finding. None if the machine code was not read: `block_io` is then unknown.
    findings: tuple[str, ...] | None = ()


@dataclass(frozen=True, eq=False)
class Build:
    """The inputs map a name to its text, such as `x` to `x: *fp32:16` or `N` to `N=64`."""

    arguments: dict[str, str]
    constants: dict[str, str]
    options: dict[str, str]
    result: Result
    row: Row | None = None


@dataclass(frozen=True, eq=False)
class Kernel:
    """A Triton function on one device."""

    name: str
    device: str
    builds: list[Build]
    # The shortest end of its path that distinguishes it from kernels of the same name.
    file: str | None = None
    body: str | None = None
    # The constants that its autotuner sets or that follow from those. None if it has no autotuner.
    tuned: frozenset[str] | None = None
    derived: frozenset[str] = frozenset()
    # The compiler, Triton version and policy, by the keys in `SETTINGS`.
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """The name without the number that Inductor appends."""
        return _ORDINAL.sub(r"\1", self.name)

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset(name for each in self.builds for name in each.arguments | each.constants)


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_name(text: str | None) -> dict[str, str]:
    return {_NAME.findall(item)[0]: item for item in items_of(text) if item}


def _result_of(row: Row) -> Result:
    if row.error:
        return Result(fails=True)
    code, kinds = row.machine_code, sorted(finding.kind for finding in row.findings or ())
    blocks = code.block_accesses if code else ()
    return Result(
        grf=row.grf,
        spill_bytes=row.spill_bytes,
        dpas=row.has_dpas,
        block_io=tuple(access for access in _ACCESSES if access in blocks),
        findings=tuple(kinds) if code and row.findings is not None else None,
    )


def _build_of(row: Row) -> Build:
    constants = by_name(row.constants)
    arguments = {k: text for k, text in by_name(row.specialization).items() if k not in constants}
    options = by_name(
        row.config or (f"num_warps={row.requested_warps}" if row.requested_warps else None)
    )
    return Build(arguments, constants, options, _result_of(row), row)


def _path_of(row: Row) -> tuple[str, ...]:
    """The parts of the source path. Empty for Inductor's kernels, whose file names are digests."""
    found = None if row.inductor else _PYTHON_SOURCE.fullmatch(row.source or "")
    return tuple(re.split(r"[/\\]", found[1])) if found else ()


def _shortest_ends(paths: set[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Leaves out the folder that all share, as it has another name in another checkout."""
    ends: dict[tuple[str, ...], str] = {}
    shared = len(os.path.commonprefix([path[:-1] for path in paths if path]))  # noqa: RUF071
    for length in range(1, max(map(len, paths)) + 1):
        counts = Counter(path[-length:] for path in paths)
        for path in paths - ends.keys():
            if counts[path[-length:]] == 1:
                ends[path] = "/".join(path[shared:][-length:]).lstrip("/")
    return ends


def _kernel_of(rows: list[Row], file: str | None) -> Kernel:
    tuned = [row.tuned_constants for row in rows if row.is_tuned]
    values = {key: sorted({getattr(row, key) for row in rows} - {None}) for key in SETTINGS}
    return Kernel(
        rows[0].name,
        rows[0].device,
        list(map(_build_of, rows)),
        file or None,
        rows[0].body,
        frozenset().union(*tuned) if tuned else None,
        frozenset(name for row in rows for name in row.derived or ()),
        {key: "; ".join(texts) for key, texts in values.items() if texts},
    )


def kernels_of(rows: Iterable[Row]) -> list[Kernel]:
    kernels = []
    for same_name in grouped(rows, lambda row: (row.name, row.device)).values():
        functions = grouped(same_name, lambda row: (_path_of(row), row.body))
        files = _shortest_ends({path for path, _ in functions})
        kernels += [_kernel_of(its, files.get(path)) for (path, _), its in functions.items()]
    return kernels
