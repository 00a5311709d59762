"""What a compared program's processes write into the folder of their run, one line each."""

from __future__ import annotations

import contextlib
import hashlib
import os
import statistics
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ..._core.log import append_line
from ..._core.writing import write_whole

# A name whose shapes change with every launch would otherwise be measured without end.
MOST_CASES_PER_NAME = 16
SAMPLED_ELEMENTS = 2**16
MOST_WHOLE_ELEMENTS = 2**22


class Build(msgspec.Struct, frozen=True):
    """What identifies a build: launches of one case with equal builds run the same code."""

    # None where the compiler chose, and stock Triton does not say what.
    grf: int | None
    num_warps: int
    spill_bytes: int | None
    # What an autotuner chose.
    config: str = ""
    # `fit` changed the order of the ops, or their layout.
    rewritten: bool = False


class Elements(msgspec.Struct, frozen=True):
    """Names of arrays in the store: the values after a launch, and which of them it changed."""

    values: str
    changed: str


class Sample(msgspec.Struct, frozen=True):
    """One tensor of a launch."""

    dtype: str
    sampled: Elements
    # What the rounding of its type and of the kernel may do: a share for floats, else in steps.
    tolerance: float
    # All of an output that is larger than the sample. `is_partial` if that was over the limit.
    whole: Elements | None = None
    is_partial: bool = False
    # The sampled values before the launch, if the kernel reads them.
    given: str | None = None
    # A checksum of all the input values that were copied, which may be more than the sample.
    given_checksum: int = 0
    is_bytes: bool = False
    # Its type's smallest normal number.
    smallest: float = 0.0
    # The largest tolerance that it may take over from inputs that differ between runs.
    inheritable: float = 0.0


class Case(msgspec.Struct, tag=True):
    """The first launch of a kernel with one set of shapes, types and whole-number arguments."""

    name: str
    key: str
    arguments: str
    build: Build
    began_seconds: float = 0.0
    decision: dict[str, Any] | None = None
    time_us: float | None = None
    outputs: list[Sample] = []
    # Why it was not measured in the usual way.
    remark: str | None = None


class Count(msgspec.Struct, tag=True):
    """A number of further launches. Those of cases that were not measured have no key."""

    name: str
    key: str
    launches: int


class LaterTime(msgspec.Struct, tag=True):
    """The time of one of the program's own launches, for a case that cannot be repeated."""

    name: str
    key: str
    time_us: float


class Compile(msgspec.Struct, tag=True):
    name: str
    began_seconds: float
    ended_seconds: float


class Machine(msgspec.Struct, tag=True):
    gpu: str
    driver: str | None
    torch: str | None
    triton: str


Record = Case | Count | LaterTime | Compile | Machine


class Store:
    """Stores arrays by their content, so that a result which all runs share is kept once."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder.parent / "arrays"

    def put(self, data: bytes) -> str:
        path = self._folder / hashlib.sha256(data).hexdigest()
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            write_whole(path, zlib.compress(data, 1), durably=False)
        return path.name

    def get(self, name: str) -> bytes:
        return zlib.decompress((self._folder / name).read_bytes())


def write(folder: Path, record: Record) -> None:
    append_line(str(folder / f"{os.getpid()}.jsonl"), msgspec.json.encode(record).decode())


@dataclass
class Run:
    """One run of the program, with all its processes."""

    # By name and key, in the order of their first launches.
    cases: dict[tuple[str, str], Case] = field(default_factory=dict)
    launches: Counter[tuple[str, str]] = field(default_factory=Counter)
    compiles: list[Compile] = field(default_factory=list)
    machine: Machine | None = None
    status: int = 0
    # The end of what a program that failed printed.
    output: str = ""
    warnings: list[str] = field(default_factory=list)


def read(folder: Path) -> Run:
    run, cases = Run(), []
    times_us: dict[tuple[str, str], list[float]] = {}
    decoder = msgspec.json.Decoder(Record)
    for line in (
        line for path in folder.glob("*.jsonl") for line in path.read_bytes().split(b"\n")
    ):
        # A process that was killed may leave half a line.
        with contextlib.suppress(msgspec.DecodeError):
            record = decoder.decode(line)
            if isinstance(record, Case):
                cases.append(record)
            elif isinstance(record, Count):
                run.launches[record.name, record.key] += record.launches
            elif isinstance(record, LaterTime):
                times_us.setdefault((record.name, record.key), []).append(record.time_us)
            elif isinstance(record, Compile):
                run.compiles.append(record)
            else:
                run.machine = record
    for case in sorted(cases, key=lambda case: case.began_seconds):
        run.cases.setdefault((case.name, case.key), case)
        run.launches[case.name, case.key] += 1
        if later_us := times_us.get((case.name, case.key)):
            # Of two, the shorter: a late host only ever adds time.
            case.time_us = statistics.median_low(later_us)
    return run
