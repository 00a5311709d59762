"""The Intel GPUs the plugin knows, and the limits that decide which register modes fit."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .errors import InputError

SMALL_GRF = 128
LARGE_GRF = 256
_MAX_WORK_ITEMS = 1024
_KIB = 1024


@dataclass(frozen=True)
class Device:
    """One GPU architecture. `name` is also what ocloc takes as `-device`."""

    name: str
    aliases: tuple[str, ...]
    # Xe-cores of one typical product, reported when compiling with no GPU.
    xe_cores: int
    register_bytes: int = 64
    eus_per_core: int = 8
    simd_widths: tuple[int, ...] = (16, 32)
    large_modes: tuple[int, ...] = (LARGE_GRF,)
    # With no flag, the compiler picks the register count itself.
    compiler_picks_grf: bool = False
    has_dpas: bool = True
    has_2d_block_io: bool = True
    has_fp64: bool = True
    shared_memory_bytes: int = 128 * _KIB
    scratch_bytes_per_thread: int = 256 * _KIB

    def threads_per_eu(self, grf: int) -> int:
        """Hardware threads that share an EU's register file when each takes `grf` registers."""
        most = 10 if self.compiler_picks_grf else 8
        return max(4, min(most, 8 * SMALL_GRF // grf))

    def max_warps(self, grf: int, simd: int) -> int:
        """The largest work-group, in sub-groups: all of it must be resident on one Xe-core."""
        # The runtime keeps the 512-item limit of the large modes at SIMD16 on the parts
        # with 16 EUs per core too.
        resident = min(self.threads_per_eu(grf), 8) * (16 if simd == 8 else 8)
        return min(resident, _MAX_WORK_ITEMS // simd)


def _xe_hpg(
    name: str, aliases: tuple[str, ...], xe_cores: int, *, has_dpas: bool, has_fp64: bool
) -> Device:
    return Device(
        name,
        aliases,
        xe_cores,
        register_bytes=32,
        eus_per_core=16,
        simd_widths=(8, 16, 32),
        has_dpas=has_dpas,
        has_2d_block_io=False,
        has_fp64=has_fp64,
        shared_memory_bytes=64 * _KIB,
    )


_ALCHEMIST = ("A310", "A380", "A580", "A750", "A770", "Flex 140", "Flex 170", "Alchemist", "acm")
_BATTLEMAGE = ("B570", "B580", "B50", "B60", "B70", "Battlemage", "bmg-g21", "bmg-g31")

DEVICES: tuple[Device, ...] = (
    _xe_hpg("dg2", (*_ALCHEMIST, "dg2-g10"), 32, has_dpas=True, has_fp64=False),
    _xe_hpg("mtl", ("Meteor Lake", "mtl-h", "mtl-u", "arl-s"), 8, has_dpas=False, has_fp64=True),
    _xe_hpg("arl-h", ("Arrow Lake H", "130T", "140T"), 8, has_dpas=True, has_fp64=True),
    Device("pvc", ("Max 1100", "Max 1550", "Ponte Vecchio"), 64),
    Device("lnl", ("Lunar Lake", "130V", "140V", "lnl-m"), 8),
    Device("bmg", _BATTLEMAGE, 20),
    Device("ptl", ("Panther Lake", "B370", "B390", "ptl-h", "ptl-u"), 12, compiler_picks_grf=True),
    Device(
        "cri",
        ("Crescent Island",),
        32,
        large_modes=(LARGE_GRF, 512),
        compiler_picks_grf=True,
        shared_memory_bytes=384 * _KIB,
        scratch_bytes_per_thread=16 * _KIB * _KIB,
    ),
)

_BRAND_WORDS = re.compile(r"\((?:r|tm)\)|\b(?:intel|arc|pro|data center|gpu|graphics)\b")


def _spelling(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _BRAND_WORDS.sub("", name.lower().replace("_", " ")))


_BY_SPELLING = {
    _spelling(name): device for device in DEVICES for name in (device.name, *device.aliases)
}


def find_device(name: str) -> Device | None:
    """The device with this architecture or product name, however it is cased and punctuated."""
    return _BY_SPELLING.get(_spelling(name))


def require_device(name: str) -> Device:
    """As `find_device`, for a name that a user typed."""
    device = find_device(name)
    if device is None:
        known = ", ".join(device.name for device in DEVICES)
        raise InputError(
            f"unknown device {name!r}: use one of {known}, or a product such as B580, A770 or "
            "'Max 1550'"
        )
    return device
