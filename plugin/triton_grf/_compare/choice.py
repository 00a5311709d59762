"""Decides which policy is fastest for one kernel, beyond the measurement noise."""

from __future__ import annotations

import statistics
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

# A smaller difference is never a gain, however little the runs vary: a few runs can agree by
# chance, and a device's timer is coarse.
LEAST_GAIN_SHARE = 0.02
_LEAST_GAIN_US_PER_LAUNCH = 0.2


@dataclass(frozen=True)
class Timings:
    """The times of a kernel under one policy."""

    # The sum over its launches, for each run.
    totals_us: Sequence[float]
    # Equal for two policies under which the same code ran.
    builds: Hashable

    @property
    def median_us(self) -> float:
        return statistics.median(self.totals_us)

    @property
    def spread_share(self) -> float:
        return (max(self.totals_us) - min(self.totals_us)) / (self.median_us or 1)


class PolicyRanking:
    """Compares the policies on one kernel. The order of `timings` settles ties."""

    def __init__(self, timings: Mapping[str, Timings], launches: int) -> None:
        self._timings = {name: each for name, each in timings.items() if len(each.totals_us) > 1}
        self._least_gain_us = _LEAST_GAIN_US_PER_LAUNCH * launches
        spreads = [each.spread_share for each in self._timings.values()]
        # The noise is taken over all policies, as one policy has too few runs to measure it.
        self.noise_share = statistics.median(spreads) if spreads else None

    def beats(self, policy: str, other: str) -> bool:
        """True if `policy`'s slowest run is ahead of `other`'s fastest by more than the noise."""
        ours, theirs = self._timings.get(policy), self._timings.get(other)
        if ours is None or theirs is None or ours.builds == theirs.builds:
            return False
        # Policies that gave the same builds pool their runs, so that none of them wins by luck.
        slowest, fastest = max(self._of_build(ours)), min(self._of_build(theirs))
        share = max(self.noise_share or 0.0, LEAST_GAIN_SHARE)
        return fastest - slowest > max(share * fastest, self._least_gain_us)

    def _of_build(self, timings: Timings) -> list[float]:
        alike = (each for each in self._timings.values() if each.builds == timings.builds)
        return [total for each in alike for total in each.totals_us]

    def winner(self, default: str) -> str:
        """The first unbeaten policy among those that beat `default`, or else `default`."""
        better = [policy for policy in self._timings if self.beats(policy, default)]
        unbeaten = (one for one in better if not any(self.beats(other, one) for other in better))
        return next(unbeaten, default)
