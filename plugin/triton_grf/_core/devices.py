"""The Intel GPUs the plugin knows, and the limits that decide which register modes fit."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .errors import InputError

SMALL_GRF = 128
LARGE_GRF = 256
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
    # Hardware threads per EU in the largest GRF mode.
    fewest_threads_per_eu: int = 4
    max_work_items: int = 1024
    # False for a GPU that is known only from what its driver reports.
    is_listed: bool = True

    def threads_per_eu(self, grf: int) -> int:
        """Hardware threads that share an EU's register file when each takes `grf` registers."""
        most = 10 if self.compiler_picks_grf else 8
        return max(self.fewest_threads_per_eu, min(most, 8 * SMALL_GRF // grf))

    def max_warps(self, grf: int, simd: int) -> int:
        """The largest work-group, in sub-groups: all of it must be resident on one Xe-core."""
        # The runtime keeps the 512-item limit of the large modes at SIMD16 on the parts
        # with 16 EUs per core too.
        resident = min(self.threads_per_eu(grf), 8) * (16 if simd == 8 else 8)
        return min(resident, self.max_work_items // simd)


def _xe_hpg(name: str, aliases: str, xe_cores: int, *, has_dpas: bool, has_fp64: bool) -> Device:
    return Device(
        name,
        _names(aliases),
        xe_cores,
        register_bytes=32,
        eus_per_core=16,
        simd_widths=(8, 16, 32),
        has_dpas=has_dpas,
        has_2d_block_io=False,
        has_fp64=has_fp64,
        shared_memory_bytes=64 * _KIB,
    )


def _xe3(name: str, aliases: str, xe_cores: int) -> Device:
    return Device(name, _names(aliases), xe_cores, compiler_picks_grf=True)


def _xe3p(name: str, aliases: str, xe_cores: int, *, shared_kib: int, threads: int) -> Device:
    return replace(
        _xe3(name, aliases, xe_cores),
        large_modes=(LARGE_GRF, 512),
        fewest_threads_per_eu=threads,
        shared_memory_bytes=shared_kib * _KIB,
        scratch_bytes_per_thread=16 * _KIB * _KIB,
    )


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


_ALCHEMIST = """Alchemist, acm, dg2-g10, dg2-g11, dg2-g12, acm-g10, acm-g11, acm-g12,
    A310, A380, A580, A750, A770, A350M, A370M, A530M, A550M, A570M, A730M, A770M, A760A,
    A310E, A350E, A370E, A380E, A580E, A750E, Pro A30M, Pro A40, Pro A50, Pro A40/A50, Pro A60,
    Pro A60M, Flex 140, Flex 170, Flex 170V"""
_METEOR_LAKE = """Meteor Lake, Meteor Lake H, Meteor Lake P, Meteor Lake U, Meteor Lake M,
    mtl-h, mtl-p, mtl-u, mtl-m, Arrow Lake S, Arrow Lake HX, Arrow Lake U, arl-s, arl-u"""
_PONTE_VECCHIO = """Ponte Vecchio, Ponte Vecchio XT, Max 1100, Max 1100C, Max 1350, Max 1450,
    Max 1550"""
_BATTLEMAGE = """Battlemage, Battlemage G21, Battlemage G31, bmg-g21, bmg-g31, B570, B580, B50, B60,
    B65, B70"""
_PANTHER_LAKE = "Panther Lake, Panther Lake H, Panther Lake U, ptl-h, ptl-u, B370, B390"

DEVICES: tuple[Device, ...] = (
    _xe_hpg("dg2", _ALCHEMIST, 32, has_dpas=True, has_fp64=False),
    _xe_hpg("mtl", _METEOR_LAKE, 8, has_dpas=False, has_fp64=True),
    _xe_hpg("arl-h", "Arrow Lake H, Arrow Lake P, 130T, 140T", 8, has_dpas=True, has_fp64=True),
    Device("pvc", _names(_PONTE_VECCHIO), 64),
    Device("lnl", _names("Lunar Lake, lnl-m, 130V, 140V"), 8),
    Device("bmg", _names(_BATTLEMAGE), 20),
    _xe3("ptl", _PANTHER_LAKE, 12),
    _xe3("wcl", "Wildcat Lake", 2),
    _xe3("nvl-s", "Nova Lake S, Nova Lake HX, Nova Lake UL, nvl-hx, nvl-ul", 2),
    _xe3("nvl-u", "Nova Lake U, Nova Lake H, nvl-h", 4),
    _xe3p("nvl-p", "Nova Lake P", 12, shared_kib=192, threads=2),
    _xe3p("cri", "Crescent Island", 32, shared_kib=384, threads=4),
)

# The driver calls many products only `Intel(R) Graphics [0xe223]`.
_PCI_IDS = {
    "dg2": "4f8.|56[9a-c].",
    "mtl": "7d(40|45|55|d5|41|67)",
    "arl-h": "7d[5d]1",
    "pvc": "0bd.|0b6[9e]",
    "lnl": "64[2ab]0",
    "bmg": "e2[0-2].",
    "ptl": "b0[89ab].",
    "wcl": "fd8[01]",
    "nvl-s": "d74[034]",
    "nvl-u": "d74[125]",
    "nvl-p": "d74[ab]|d75.",
    "cri": "674[c-f]|6750",
}
_PCI_ID = re.compile(r"(?:0x|8086:)([0-9a-f]{4})\b")
_NOISE = re.compile(
    r"\((?:r|tm|rev \w+|\d tile)\)|[®™]|\b\d+ ?g(?:i?b)?\b|\b(?:mesa|corporation|data ?center"
    r"|limited edition|le|lp|oc|intel|arc|gpu|graphics)\b"
)
_JOINED_BRAND = re.compile(r"^(?:intel)?(?:arc)?|(?:gpu|graphics)$")


def _spelling(name: str) -> str:
    return _JOINED_BRAND.sub("", re.sub(r"[^a-z0-9]", "", name.lower()))


_BY_SPELLING = {
    _spelling(name): device for device in DEVICES for name in (device.name, *device.aliases)
}


def _spelled(part: str) -> Device | None:
    """Look a name up. `Pro` may be left out, except where the rest names an NVIDIA card."""
    spelling = _spelling(part)
    return _BY_SPELLING.get(spelling) or _BY_SPELLING.get(spelling.removeprefix("pro"))


def pci_id_in(name: str) -> int | None:
    found = _PCI_ID.search(name.lower().replace("_", " "))
    return int(found[1], 16) if found else None


def _without_noise(name: str) -> str:
    return _NOISE.sub("", name.lower().replace("_", " "))


def _parts(name: str) -> list[str]:
    """Split a name that holds several, such as `DG2 [Arc A770]` or `130V/140V`."""
    return [part for part in re.split(r"[][()/]", _without_noise(name)) if _spelling(part)]


def name_parts(name: str) -> list[str]:
    """The models and architectures in a name, each normalised to one spelling."""
    return [_spelling(part).removeprefix("pro") for part in _parts(name)]


def find_device(name: str) -> Device | None:
    """The device with this architecture, product or PCI id, as people and drivers write them."""
    if (pci_id := pci_id_in(name)) is not None:
        names = (known for known, ids in _PCI_IDS.items() if re.fullmatch(ids, f"{pci_id:04x}"))
        return _spelled(next(names, ""))
    # Every part must name the same device.
    found = set(map(_spelled, _parts(name)))
    return _spelled(_without_noise(name)) or (found.pop() if len(found) == 1 else None)


def require_device(name: str) -> Device:
    """As `find_device`, but raises `InputError` with the known names."""
    device = find_device(name)
    if device is None:
        known = ", ".join(device.name for device in DEVICES)
        raise InputError(
            f"unknown device {name!r}: use one of {known}, or a product such as B580, A770 or "
            "'Max 1550'"
        )
    return device
