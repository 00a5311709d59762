"""Derives the advised value of `TRITON_INTEL_LARGE_GRF` from the kernels' times."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence

from .._core.policy import Policy, parse_table
from .choice import PolicyRanking, Timings
from .globs import table_for
from .model import Advice, Kernel, PolicyResult


def median_us(kernel: Kernel, policy: str) -> float | None:
    result = kernel.policies.get(policy)
    return statistics.median(result.totals_us) if result and result.totals_us else None


def total_us(kernels: Iterable[Kernel], policy: str, reference: str) -> float | None:
    times = [median_us(k, policy) for k in kernels if median_us(k, reference) is not None]
    return sum(filter(None, times)) if times and None not in times else None


def _contest(kernel: Kernel, policies: Iterable[str]) -> PolicyRanking:
    def builds(policy: str) -> tuple[object, ...]:
        results = (row.policies.get(policy) for row in kernel.cases)
        return tuple(result and frozenset(result.builds) for result in results)

    timings = {
        policy: Timings(kernel.policies[policy].totals_us, builds(policy))
        for policy in policies
        if policy in kernel.policies
    }
    return PolicyRanking(timings, kernel.launches)


def advise(
    kernels: Sequence[Kernel], policies: Sequence[PolicyResult], reference: str, seen: Iterable[str]
) -> Advice | None:
    """Also stores each kernel's noise and winner in it. `seen` names every compiled kernel."""
    usable = [policy.name for policy in policies if policy.is_correct and policy.runs > 1]
    timed = [kernel for kernel in kernels if median_us(kernel, reference) is not None]
    if reference not in usable or len(usable) < 2 or not timed:
        return None
    # A kernel keeps the plugin's default policy unless another is shown to be faster.
    default = str(Policy()) if str(Policy()) in usable else reference
    tables = {policy: parse_table(policy) for policy in usable}
    winners: dict[str, str] = {}
    for kernel in timed:
        ranking = _contest(kernel, usable)
        kernel.noise_share, winners[kernel.name] = ranking.noise_share, ranking.winner(default)
        for policy, result in kernel.policies.items():
            result.beats_reference = ranking.beats(policy, reference)
    names = dict.fromkeys([*(kernel.name for kernel in kernels), *seen])
    choices = {name: tables[winners.get(name, default)].for_kernel(name) for name in names}
    table = table_for(choices, tables[default].default)
    for kernel in timed:
        is_written = table.for_kernel(kernel.name) == choices[kernel.name]
        winners[kernel.name] = kernel.advised = winners[kernel.name] if is_written else default
    return Advice(str(table), *_outcome(timed, winners, reference))


def _outcome(
    kernels: Sequence[Kernel], winners: Mapping[str, str], reference: str
) -> tuple[float, bool]:
    results = [k.policies.get(winners[k.name]) for k in kernels]
    times = (median_us(k, winners[k.name]) or median_us(k, reference) or 0.0 for k in kernels)
    return sum(times), any(result and result.beats_reference for result in results)
