"""Builds a job's kernel with other options. These builds affect no log, cache or decision."""

from __future__ import annotations

import functools
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from triton_grf_passes import WarpDependence

from ..._compat.triton.fit.warp_rule import dependence_of
from ..._core.devices import Device
from ..._core.stderr import captured_stderr
from ..._core.vendors import OtherGpu, require_any
from ..._native import assembly, builder
from .. import ir_files
from ..model.job import Job
from . import other_backends
from .side_compiles import Lowered, lower

# The path is relative, as IGC's options cannot quote a comma or a blank in a parent folder's name.
# ocloc's working directory is a sibling of the dump folder.
_DUMP_FLAGS = " -igc_opts 'ShaderDumpEnable=1,DumpToCustomDir=../{}'"


@dataclass(frozen=True)
class Dump:
    listing: str
    virtual_listing: str
    debug_file: bytes


@dataclass(frozen=True)
class Trial:
    """The result of one build. After an `error`, `grf` and `num_warps` are those requested."""

    grf: int | None
    num_warps: int | None
    # Bytes per hardware thread.
    spill_bytes: int | None = None
    error: str | None = None
    shared_bytes: int | None = None
    instructions: int | None = None
    dump: Dump | None = field(default=None, repr=False)


def shared_memory_fault(needed: int, device: Device) -> str | None:
    if needed <= device.shared_memory_bytes:
        return None
    return (
        f"needs {needed:,} bytes of shared memory, and the limit is "
        f"{device.shared_memory_bytes:,}: use smaller blocks or fewer stages"
    )


def _read(path: Path) -> bytes:
    is_readable = path.is_file() and path.stat().st_size <= assembly.MAX_LISTING_BYTES
    return path.read_bytes() if is_readable else b""


def _with_dump(trial: Trial, folder: Path) -> Trial:
    """Adds IGC's dump. IGC may compile a kernel twice, so this finds the attempt that it kept."""
    # IGC keeps its retry, whose name sorts first, only if that spills less. So try the other first.
    for path in sorted(folder.glob("*.asm"), reverse=True):
        listing = _read(path).decode(errors="replace")
        header = assembly.read_header(listing)
        if header and (header.grf, header.spill_bytes) == (trial.grf, trial.spill_bytes):
            virtual = _read(path.with_suffix(".visaasm")).decode(errors="replace")
            dump = Dump(listing, virtual, _read(path.with_suffix(".elf")))
            return replace(trial, instructions=header.instructions, dump=dump)
    return trial


class Trials:
    """Makes and caches a job's trial builds. `kept` is the kernel lowered for `num_warps`."""

    def __init__(self, job: Job, num_warps: int | None, kept: Lowered | None = None) -> None:
        self.device = require_any(job.device)
        self.num_warps = num_warps
        self.job = job
        self._lowered: dict[tuple[int | None, int | None], Lowered | str] = {}
        self._done: dict[tuple[int | None, ...], Trial] = {}
        if kept is not None:
            self._lowered[num_warps, None] = kept

    @property
    def num_stages(self) -> int | None:
        """The kernel's stage count, or None if it has no loop that could be pipelined."""
        pipelined = self.job.kind == "ttir" and "scf.for" in ir_files.text_of(self.job.path)
        return self.job.options.get("num_stages") if pipelined else None

    @functools.cached_property
    def dependence(self) -> WarpDependence | None:
        return dependence_of(ir_files.text_of(self.job.path)) if self.job.kind == "ttir" else None

    def fixed_warps(self) -> str | None:
        """The reason why the warp count must not change, or None if it may."""
        if self.job.kind != "ttir":
            return f"{'SPIR-V' if self.job.kind == 'spv' else 'TTGIR'} is written for one count"
        if (found := self.dependence) is None or found.kind == "aliasing":
            return None
        place = f" (line {found.line})" if found.line else ""
        return f"the kernel's meaning may depend on the count: {found.reason}{place}"

    def _options(self, num_warps: int | None, num_stages: int | None) -> dict[str, Any]:
        changes = {"num_warps": num_warps, "num_stages": num_stages}
        options = {**self.job.options, **{key: value for key, value in changes.items() if value}}
        options.pop("large_grf", None)
        return options

    def _lower(self, num_warps: int | None, num_stages: int | None) -> Lowered | str:
        """The SPIR-V for an Intel GPU, or Triton's error message."""
        key = num_warps, num_stages
        if key not in self._lowered:
            try:
                options = self._options(*key)
                with captured_stderr():
                    self._lowered[key] = lower(self.job.path, self.device, options)
            except Exception as error:  # Triton raises many kinds for a config that it rejects
                self._lowered[key] = ir_files.describe(error).partition("\n")[0]
        return self._lowered[key]

    def as_lowered(self) -> Lowered | None:
        """The kernel lowered with its own options. None on failure or for another vendor's GPU."""
        lowered = None if isinstance(self.device, OtherGpu) else self._lower(self.num_warps, None)
        return lowered if isinstance(lowered, Lowered) else None

    def _build_other(self, gpu: OtherGpu, asked: Trial, num_stages: int | None) -> Trial:
        options = self._options(asked.num_warps, num_stages)
        try:
            with captured_stderr():
                usage = other_backends.measure(self.job.path, gpu, options)
        except Exception as error:  # Triton raises many kinds for a config that it rejects
            return replace(asked, error=ir_files.describe(error))
        if fault := shared_memory_fault(usage.shared_bytes, gpu):
            return replace(asked, error=fault)
        return Trial(
            usage.registers_per_lane,
            usage.num_warps,
            usage.spill_bytes_per_lane * gpu.lanes,
            shared_bytes=usage.shared_bytes,
            instructions=usage.instructions,
        )

    def _build_intel(self, asked: Trial, num_stages: int | None, listed: bool) -> Trial:
        lowered = self._lower(asked.num_warps, num_stages)
        if isinstance(lowered, str):
            return replace(asked, error=lowered)
        if (asked.num_warps or 1) > self.device.max_warps(asked.grf or 1, lowered.simd):
            return replace(asked, error="too many warps for this mode")
        if fault := shared_memory_fault(lowered.shared_bytes or 0, self.device):
            return replace(asked, error=fault)
        with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
            flags = lowered.flags + (_DUMP_FLAGS.format(Path(folder).name) if listed else "")
            build, _ = builder.build(lowered.spirv, self.device, flags, mode=asked.grf or "default")
            if build.error is not None:
                return replace(asked, error=build.error.partition("\n")[0])
            trial = Trial(build.grf, asked.num_warps, build.spill_bytes, None, lowered.shared_bytes)
            return _with_dump(trial, Path(folder))

    def build(
        self,
        grf: int | None,
        num_warps: int | None,
        num_stages: int | None = None,
        *,
        listed: bool = False,
    ) -> Trial:
        """A `grf` of None leaves the choice to the compiler. `listed` asks for the assembly."""
        key = grf, num_warps, num_stages
        done = self._done.get(key)
        if done is None or (listed and done.error is None and done.instructions is None):
            asked = Trial(grf, num_warps)
            if isinstance(self.device, OtherGpu):
                self._done[key] = self._build_other(self.device, asked, num_stages)
            else:
                self._done[key] = self._build_intel(asked, num_stages, listed)
        return self._done[key]
