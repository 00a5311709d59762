"""Ranks a kernel's configs for one launch on one GPU, from their binaries and their work."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from triton_grf_passes.analysis.workload import LoopWork, Workload

from .._core.devices import Device
from .._core.heavy_spills import tolerated_bytes
from .._core.occupancy import resident_groups
from .costs import Region

_MOST_UNROLLED = 64
_DPAS_CYCLES = 16
# The typical card's published memory bandwidth, and by default an integrated GPU's.
_GB_PER_SECOND_PER_CORE = {"dg2": 17.5, "pvc": 25.6, "bmg": 22.8}
_DEFAULT_GB_PER_SECOND_PER_CORE = 15.0
# The rest were fitted to vLLM's winners for batched MoE and state update on the B60 and B70.
# How much longer a thread alone takes than IGC estimates.
_LATENCY_FACTOR = 2
# For each doubling of the warps that meet.
_BARRIER_CYCLES = 30
# Of the one load-store unit that a core's threads share.
_MESSAGE_CYCLES, _ADDRESS_CYCLES, _BYTE_CYCLES = 2, 1 / 8, 1 / 128
# The bytes that reach a core in a cycle, from caches too, for each GB/s of its memory bandwidth.
_BYTES_PER_CYCLE_PER_GB_PER_SECOND = 2.8

NO_ESTIMATE = "Intel's compiler gave no cost for its loops"
NO_PROGRAMS = "the grid is empty"
UNKNOWN_TRIPS = "the length of a loop depends on data that could not be read"


class Build(NamedTuple):
    grf: int
    num_warps: int
    spill_bytes: int
    shared_bytes: int


@dataclass(frozen=True)
class Cost:
    """One config's. It is only for comparing with its siblings, and is no time."""

    cycles: float
    spill_bytes: int
    # Why it cannot be trusted, if it cannot.
    doubt: str | None


def _unrolling(region: Region, loop: LoopWork, num_warps: int) -> float:
    """How many of the loop's iterations one pass through its code makes."""
    if not loop.has_constant_bounds or not (loop.dpas_count or loop.access_bytes):
        return 1
    if loop.dpas_count and region.dpas_count:
        share = region.dpas_count * num_warps / loop.dpas_count
    else:
        share = (region.loaded_bytes + region.stored_bytes) * num_warps / (loop.access_bytes or 1)
    most = min(share, loop.iterations / (loop.entries or 1), _MOST_UNROLLED)
    return max(1, 1 << int(most).bit_length() >> 1)


def _thread_totals(regions: Sequence[Region], workload: Workload, num_warps: int) -> Region:
    """What one thread spends in all. The binary's loops are paired with the source's in order."""
    built = regions[1:]
    loops = list(workload.loops)
    # IGC unrolls short loops away, and adds small ones of its own.
    for loop in sorted(loops, key=lambda each: (not each.has_constant_bounds, each.iterations)):
        if len(loops) > len(built):
            loops.remove(loop)
    largest = sorted(built, key=lambda each: -each.alu_cycles - each.dpas_count)[: len(loops)]
    paired = [region for region in built if any(region is each for each in largest)]
    passes = {
        id(region): loop.iterations / _unrolling(region, loop, num_warps)
        for region, loop in zip(paired, loops, strict=True)
    }
    scaled = ([part * passes.get(id(region), 1) for part in astuple(region)] for region in regions)
    return Region(*map(sum, zip(*scaled, strict=True)))


def cost_of(
    regions: Sequence[Region], build: Build, workload: Workload, device: Device, xe_cores: int
) -> Cost:
    """A core runs its work-groups in waves, each about as long as its busiest unit needs."""
    thread, warps = _thread_totals(regions, workload, build.num_warps), build.num_warps
    alone = _LATENCY_FACTOR * thread.latency_cycles
    alone += _BARRIER_CYCLES * thread.barriers * math.log2(2 * warps)
    messages = _MESSAGE_CYCLES * thread.messages + _ADDRESS_CYCLES * thread.addresses
    messages += _BYTE_CYCLES * (thread.loaded_bytes + thread.stored_bytes)
    bandwidth = _GB_PER_SECOND_PER_CORE.get(device.name, _DEFAULT_GB_PER_SECOND_PER_CORE)
    supply = workload.access_bytes / (_BYTES_PER_CYCLE_PER_GB_PER_SECOND * bandwidth)

    def wave(groups: int) -> float:
        per_eu = max(1, groups * warps / device.eus_per_core)
        issue = per_eu * thread.alu_cycles, per_eu * thread.dpas_count * _DPAS_CYCLES
        return (
            math.hypot(alone, *issue, groups * warps * messages, groups * supply) if groups else 0
        )

    resident = max(1, resident_groups(device, build.grf, warps, build.shared_bytes))
    whole_waves, rest = divmod(math.ceil(workload.programs / xe_cores), resident)
    doubt = UNKNOWN_TRIPS if workload.is_guess else None if thread.latency_cycles else NO_ESTIMATE
    doubt = doubt if workload.programs else NO_PROGRAMS
    return Cost(whole_waves * wave(resident) + wave(rest), build.spill_bytes, doubt)


def order(costs: Sequence[Cost], shapes: Sequence[Hashable]) -> tuple[list[int], str | None]:
    """The indices, best first. With a doubt, which is returned too, they are in order of spill.

    `shapes` are the configs without `num_stages`. The model sees what prefetching costs and not
    what it gains, so configs of one shape and spill tie. Ties keep their order.
    """
    doubt = next((cost.doubt for cost in costs if cost.doubt), None)
    keys = [(shape, cost.spill_bytes) for shape, cost in zip(shapes, costs, strict=True)]
    least: dict[Hashable, float] = {}
    for key, cost in zip(keys, costs, strict=True):
        least[key] = min(least.get(key, math.inf), cost.spill_bytes if doubt else cost.cycles)
    # The model takes spills to stay in the first cache, which heavy ones do not.
    limit_bytes = tolerated_bytes(cost.spill_bytes for cost in costs)
    ranks = [
        (cost.spill_bytes > limit_bytes, least[key]) for key, cost in zip(keys, costs, strict=True)
    ]
    return sorted(range(len(costs)), key=ranks.__getitem__), doubt
