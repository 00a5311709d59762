"""What differs between triton-xpu releases, found by looking at the one that is installed."""

from __future__ import annotations

import functools
import inspect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._core.decide import Fail, Refuse
from ..._core.devices import LARGE_GRF
from ..._core.errors import BuildError
from ..._core.optional_passes import OPTIONAL_PASSES

_STAGES = ("make_ttgir", "make_llir", "make_spv")
_OPTIONS = ("grf_mode", "generate_native_code", "num_warps")
# Names that came with, or after, the change of `n_spills` from bytes to 4-byte slots per lane.
_PER_LANE_MARKERS = (
    "MAX_REG_SPILL_SLOTS_PER_LANE",
    "spill_slots_per_lane",
    "accepts_default_grf",
    "REBUILD_SPILL_BYTES_PER_THREAD",
)
_SLOT_BYTES = 4
_THRESHOLD = re.compile(r"\bmax_reg_spill = (\d+);")
# In 3.3 the rebuild goes into variables that hide the ones which are returned.
_DISCARDED = re.compile(r"addLargeGRFSizeFlag\(\);\s*try \{\s*auto \[l0_module, l0_kernel,")
_EXTRA_LARGE = re.compile(r'"(\w+)"\) == 0\) \{\s*build_flags\.addXLargeGRFSizeFlag')
_WARP_GUARD = re.compile(r"grf_mode == 'default' and options\.num_warps <= (\d+)")


class UnrecognisedError(Exception):
    """This Triton lacks something that the plugin relies on."""


@dataclass(frozen=True)
class Release:
    # `grf_mode` takes '128' and '256', not 'small' and 'large'.
    numeric_grf_modes: bool
    has_512_mode: bool
    # `grf_mode` takes further counts on some devices.
    has_more_modes: bool
    # The native binary is a stage of its own; before, it took the place of the SPIR-V.
    has_zebin_stage: bool
    spills_per_lane: bool

    def spill_bytes(self, n_spills: int, simd: int) -> int:
        return n_spills * _SLOT_BYTES * simd if self.spills_per_lane else n_spills

    def n_spills(self, spill_bytes: int, simd: int) -> int:
        return spill_bytes // (_SLOT_BYTES * simd) if self.spills_per_lane else spill_bytes


def intel_backend() -> Any:
    """The registered backend class, or None. Up to 3.3 it is not the one that `import` gives."""
    from triton.backends import backends

    return backends["intel"].compiler if "intel" in backends else None


def names_of(backend: Any) -> dict[str, Any]:
    """The globals of the backend's module, which up to 3.3 is not in `sys.modules`."""
    names: dict[str, Any] = inspect.unwrap(backend.parse_target).__globals__
    return names


@functools.cache
def installed() -> Release:
    """Raises `UnrecognisedError` unless the Intel backend has the shape that the plugin knows."""
    backend = intel_backend()
    methods = ("parse_target", "parse_options", "add_stages", "hash", *_STAGES)
    missing = [name for name in methods if not callable(getattr(backend, name, None))]
    if missing:
        raise UnrecognisedError(f"it has no {', '.join(missing)}")
    names = names_of(backend)
    fields = getattr(names.get("XPUOptions"), "__dataclass_fields__", {})
    missing = [name for name in _OPTIONS if name not in fields]
    if missing:
        raise UnrecognisedError(f"it has no option {', '.join(missing)}")
    for stage in (*_STAGES, *(["make_zebin"] if hasattr(backend, "make_zebin") else [])):
        parameters = list(inspect.signature(getattr(backend, stage)).parameters)
        if "metadata" not in parameters[1:3]:
            raise UnrecognisedError(f"its {stage} takes ({', '.join(parameters)})")
    constants = inspect.unwrap(backend.make_spv).__code__.co_consts
    return Release(
        numeric_grf_modes=isinstance(fields["grf_mode"].default, str),
        has_512_mode="512" in constants or "get_max_grf_mode" in names,
        has_more_modes="get_grf_modes" in names,
        has_zebin_stage=hasattr(backend, "make_zebin"),
        spills_per_lane=any(name in names or hasattr(backend, name) for name in _PER_LANE_MARKERS),
    )


def exception_for(name: str, verdict: Refuse | Fail) -> Exception:
    """The exception that this release's autotuners and Inductor expect for such a failure."""
    from triton.runtime import errors

    if isinstance(verdict, Refuse):
        resource = f"{verdict.resource} for {name} ({verdict.advice})"
        return errors.OutOfResources(verdict.required, verdict.limit, resource)
    kind: type[Exception] = getattr(errors, "IntelGPUError", BuildError)
    return kind(f"{name} could not be built: {verdict.error}")


@dataclass(frozen=True)
class StockRule:
    """When Triton itself builds a kernel again, and how."""

    threshold_bytes: int
    keeps_rebuild: bool
    # The architectures, by Triton's names, whose rebuild has 512 registers and not 256.
    extra_large: tuple[str, ...]
    # A native build with more warps than this is never made again.
    most_native_warps: int | None

    def rebuild_grf(self, arch: str) -> int:
        return 512 if arch in self.extra_large else LARGE_GRF


def _source_of(file_name: str) -> str:
    """A file of the Intel backend, or "" if it has none of that name."""
    path = Path(names_of(intel_backend())["__file__"]).with_name(file_name)
    return path.read_text("utf-8") if path.is_file() else ""


@functools.cache
def launcher_ignores_constants() -> bool:
    """True if the launcher never reads a `constexpr`, so a launch may leave out trailing ones."""
    return "ARG_CONSTEXPR" in _source_of("driver.c")


@functools.cache
def stock_rule() -> StockRule | None:
    """Read the rule from the backend's source. None if it is not recognised."""
    source, native = _source_of("driver.c"), _source_of("compiler.py")
    threshold = _THRESHOLD.search(source)
    if not threshold or installed().spills_per_lane:
        return None
    warps = _WARP_GUARD.search(native)
    return StockRule(
        int(threshold[1]),
        keeps_rebuild=not _DISCARDED.search(source),
        extra_large=tuple(_EXTRA_LARGE.findall(source)),
        most_native_warps=int(warps[1]) if warps else None,
    )


@functools.cache
def optional_passes() -> list[str]:
    """Those that the backend's source adds, in the order in which they run."""
    source = _source_of("compiler.py")
    return [name for name in OPTIONAL_PASSES if f".add_{name}(" in source]
