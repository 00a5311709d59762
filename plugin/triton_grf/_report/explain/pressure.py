"""The pass library's estimate of register pressure, cut down to what a row can carry."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import pairwise

from msgspec.structs import asdict

from triton_grf_passes import IRError, Profile, parse, pressure_profile

from ..._compat.triton.estimate import machine_of
from ..._core.devices import Device
from .. import sources
from ..model.details import LiveTensor, Pressure

MOST_POINTS = 256
_MOST_TENSORS = 8
_LEAST_FRACTION = 0.02


def _samples(profile: Profile, file: str | None) -> list[int]:
    """The op with the highest pressure on each line of `file`, and one for all other places.

    Of too many lines, the highest in each of a few equal ranges is kept, so that no peak is lost.
    """

    def height(index: int) -> tuple[bool, int]:
        return index == profile.peak_index, profile.ops[index].live_bytes

    on_line = defaultdict(list)
    for index, op in enumerate(profile.ops):
        on_line[op.line if op.file == file else None].append(index)
    highest = sorted(max(indices, key=height) for indices in on_line.values())
    count = min(MOST_POINTS, len(highest))
    bounds = (n * len(highest) // count for n in range(count + 1))
    return [max(highest[start:end], key=height) for start, end in pairwise(bounds)]


def estimate(ttgir: str, device: Device) -> Pressure | None:
    """None for IR that the pass library does not understand."""
    try:
        profile = pressure_profile(parse(ttgir), machine_of(device))
    except IRError:
        return None
    if not profile.ops:
        return None
    files = Counter(op.file for op in profile.ops if op.file)
    file = files.most_common(1)[0][0] if files else None
    points = [profile.ops[index] for index in _samples(profile, file)]
    peak = profile.ops[profile.peak_index]
    return Pressure(
        peak_registers=profile.peak_registers,
        peak_bytes=profile.peak_bytes_per_thread,
        peak=sources.place(peak.file, peak.line),
        tensors=[
            LiveTensor(
                **asdict(sources.place(tensor.file, tensor.line)),
                shape=list(tensor.shape),
                dtype=tensor.dtype,
                bytes=tensor.full_bytes,
                counted_bytes=tensor.bytes,
                kind=tensor.kind,
            )
            for tensor in profile.tensors[:_MOST_TENSORS]
            if tensor.bytes >= _LEAST_FRACTION * profile.peak_bytes_per_thread
        ],
        file=file,
        registers=[-(-op.live_bytes // device.register_bytes) for op in points],
        lines=[op.line if op.file == file else None for op in points],
    )
