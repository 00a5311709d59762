"""NVIDIA's and AMD's GPUs that a report can compare with Intel's. No policy applies to them."""

from __future__ import annotations

from dataclasses import dataclass

from .devices import Device, require_device
from .errors import InputError

_KIB = 1024
# Both vendors hand out registers in steps of 8, from 512 for each lane of each of 4 schedulers.
_REGISTER_STEP = 8
_REGISTERS_PER_LANE = 512


@dataclass(frozen=True, kw_only=True)
class OtherGpu(Device):
    """A core is an SM or a compute unit, an EU is a scheduler, and a hardware thread is a warp."""

    # The name that the driver gives a typical card.
    product: str
    # Triton's names for the target, and for the package of its back end.
    backend: str
    package: str
    arch: int | str
    warps_per_scheduler: int
    eus_per_core: int = 4
    large_modes: tuple[int, ...] = ()

    @property
    def lanes(self) -> int:
        return self.simd_widths[0]

    @property
    def registers_per_core(self) -> int:
        return self.eus_per_core * self.lanes * _REGISTERS_PER_LANE

    def threads_per_eu(self, grf: int) -> int:
        """Here `grf` counts 32-bit registers per lane."""
        allocated = max(1, -(-grf // _REGISTER_STEP)) * _REGISTER_STEP
        return min(self.warps_per_scheduler, _REGISTERS_PER_LANE // allocated)

    def max_warps(self, grf: int, simd: int) -> int:
        """The compiler lowers the register count until the work-group fits."""
        return 1024 // self.lanes


OTHER_GPUS = (
    OtherGpu(
        "sm_90",
        ("sm90", "h100", "h200"),
        132,
        simd_widths=(32,),
        shared_memory_bytes=227 * _KIB,
        product="NVIDIA H100 80GB HBM3",
        backend="cuda",
        package="nvidia",
        arch=90,
        warps_per_scheduler=16,
    ),
    OtherGpu(
        "gfx942",
        ("mi300", "mi300x"),
        304,
        simd_widths=(64,),
        shared_memory_bytes=64 * _KIB,
        product="AMD Instinct MI300X",
        backend="hip",
        package="amd",
        arch="gfx942",
        warps_per_scheduler=8,
    ),
)


def find_other(name: str) -> OtherGpu | None:
    spelling = name.strip().lower()
    return next((gpu for gpu in OTHER_GPUS if spelling in (gpu.name, *gpu.aliases)), None)


def require_any(name: str) -> Device:
    """As `require_device`, for the places that take any vendor's GPU."""
    try:
        return find_other(name) or require_device(name)
    except InputError as error:
        others = " and ".join(gpu.name for gpu in OTHER_GPUS)
        raise InputError(f"{error}; a report also takes {others}") from None
