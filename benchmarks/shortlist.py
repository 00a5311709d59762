"""How the shortlist ranks the configs that won on Intel's cards, and which of them `prune` drops.

    pip install --no-deps vllm
    python benchmarks/shortlist.py [FAMILY ...]

It needs a triton-xpu with tensor descriptors. The first run builds some 300 configs.
"""

from __future__ import annotations

import argparse
import statistics

from tabulate import tabulate

import triton_grf
from triton_grf._core.heavy_spills import tolerated_bytes
from tuned.families import FAMILIES, Family, batched_moe, state_update

_FITTED = (batched_moe, state_update)
_HEADERS = (
    *("Family", "Fitted", "Problems", "Configs", "Median rank", "Top quarter", "... by spill"),
    *("Top half", "`prune` drops"),
)


def _chance_by_spill(spills: list[int], winner_bytes: int, places: int) -> float:
    """That the winner is among so many, if those that spill alike are in random order."""
    ahead = sum(each < winner_bytes for each in spills)
    return min(1, max(0, (places - ahead) / spills.count(winner_bytes)))


def _measure(family: Family) -> list:
    candidates = family.candidates()
    configs, quarter = list(map(family.config, candidates)), len(candidates) // 4
    ranks, chances, dropped = [], [], 0
    for problem in family.problems:
        launch = family.kernel, problem.grid, problem.args, problem.kwargs
        ranked = triton_grf.shortlist(*launch, device=problem.device, configs=configs).ranked
        config = configs[candidates.index(problem.winner)]
        winner = next(each for each in ranked if each.config is config)
        spills = [each.spill_bytes for each in ranked if each.rank]
        ranks.append(winner.rank)
        chances.append(_chance_by_spill(spills, winner.spill_bytes, quarter))
        if winner.spill_bytes > tolerated_bytes(spills):
            dropped += 1
            print(f"{family.name}, {problem.name}: {winner.spill_bytes:,} B, rank {winner.rank}")
    shares = statistics.mean(rank <= quarter for rank in ranks), statistics.mean(chances)
    counts = len(ranks), len(configs), statistics.median(ranks)
    shares += (statistics.mean(rank <= len(configs) // 2 for rank in ranks),)
    return [*counts, *(f"{share:.0%}" for share in shares), dropped]


def main() -> None:
    known = {each.__name__: each for each in FAMILIES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(known)} (default: all)")
    table = []
    for make in (known[name] for name in parser.parse_args().families or known):
        family = make()
        table.append([family.name, "yes" if make in _FITTED else "no", *_measure(family)])
    print(tabulate(table, _HEADERS, tablefmt="github"))


if __name__ == "__main__":
    main()
