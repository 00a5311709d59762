"""The analyses that a row holds besides its decision. The field names are the JSON keys."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta, Struct

# The HTML page's JavaScript holds every number as a double.
Count = Annotated[int, Meta(ge=0, lt=2**53)]
BLOCK = "2D block"


class SourceLocation(Struct, frozen=True):
    """A source line with its text, so that a report reads the same on any machine."""

    file: str | None
    line: Count | None
    text: str


class SpillLine(SourceLocation, frozen=True):
    spills: Count
    fills: Count
    in_loops: Count


class SpillCode(Struct, frozen=True):
    """The spill and fill instructions of the build at `grf`."""

    grf: Count
    spill_bytes: Count
    spills: Count
    fills: Count
    in_loops: Count
    lines: list[SpillLine]


class Advice(Struct, frozen=True, omit_defaults=True):
    """Changes that reduce the spill, with the spill measured by compiling with them."""

    grf: Count
    num_warps: Count | None
    # None if the kernel's own stage count is kept.
    num_stages: Count | None
    spill_bytes: Count
    # The policy to use instead. Advice with none needs no plugin.
    policy: str | None = None
    # Intel's own compile options and environment variables, and the kernel's constants.
    options: dict[str, bool | int] = {}
    variables: dict[str, str] = {}
    constants: dict[str, bool | int] = {}
    # The launch was executed with those constants, and the outputs agree with the original's.
    executed: bool = False
    # What each axis of the grid was multiplied by, if the launch's own does not follow them.
    grid_factors: list[Count] | None = None
    # Launch options, a `triton.Config` or a variable, as it is typed.
    paste: str | None = None


class Rank(Struct, frozen=True):
    """A config's place, by the cost model, among those that its autotuner would have timed."""

    place: Count
    of: Count
    # False where the model lacked an input, and only the spills were compared.
    by_cost: bool


class Explanation(Struct, frozen=True):
    code: SpillCode | None
    advice: Advice | None
    notes: list[str]


class LiveTensor(SourceLocation, frozen=True):
    shape: list[Count]
    dtype: str
    bytes: Count
    counted_bytes: Count
    kind: str


class Pressure(Struct, frozen=True):
    """Estimated register pressure. `registers[i]` are live at line `lines[i]` of `file`."""

    peak_registers: Count
    peak_bytes: Count
    peak: SourceLocation
    tensors: list[LiveTensor]
    file: str | None
    registers: list[Count]
    lines: list[Count | None]


class SweepCell(Struct, frozen=True):
    grf: Count | None
    num_warps: Count | None
    spill_bytes: Count | None
    instructions: Count | None
    occupancy_percent: Count | None
    error: str | None


class CodeLine(SourceLocation, frozen=True):
    """The instructions of one kind that a source line became."""

    operation: Literal[
        "dot", "load", "store", "prefetch", "atomic", "shared memory", "barrier", "division"
    ]
    # Such as "DPAS", "2D block", "vector" or "scattered".
    form: str | None
    lane_bytes: Count | None
    instructions: Count
    in_loop: bool


class MachineCode(Struct, frozen=True):
    """What the kept binary does, read from its disassembly. The occupancy is calculated."""

    occupancy_percent: Count
    occupancy_limit: str | None
    lines: list[CodeLine]

    @property
    def block_accesses(self) -> set[str]:
        """Which of "load" and "store" use 2D block IO anywhere in the kernel."""
        return {"load", "store"} & {line.operation for line in self.lines if line.form == BLOCK}


class PerformanceFinding(Struct, frozen=True):
    """A reason why a kernel may be slow: `text` describes it, and `advice` says what to change."""

    kind: str
    file: str | None
    line: Count | None
    text: str
    advice: str
    # True if compiling with the advice removed the finding.
    checked: bool = False
    # False if no change to the kernel can remove it.
    can_improve: bool = True


class StockBuild(Struct, frozen=True):
    """What the installed Triton would run without the plugin, and after how many builds."""

    grf: Count
    spill_bytes: Count
    builds: Count
