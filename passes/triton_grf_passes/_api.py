"""The names that the report has yet to move from."""

from __future__ import annotations

from . import IRError, Machine, Profile, parse, warp_dependence
from .analysis import profile, warps

__all__ = ["Profile"]


def propose_warps(text: str, machine: Machine, *, grf: int, max_warps: int) -> int | None:
    try:
        return warps.propose_warps(parse(text), machine, grf=grf, max_warps=max_warps)
    except IRError:
        return None


def pressure_profile(text: str, machine: Machine) -> Profile | None:
    try:
        return profile.pressure_profile(parse(text), machine)
    except IRError:
        return None


def depends_on_warp_count(text: str, num_warps: int | None = None) -> bool:
    try:
        found = warp_dependence(parse(text))
    except IRError:
        return True
    return found is not None and found.kind == "values"
