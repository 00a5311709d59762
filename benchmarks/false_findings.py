"""Launches the corpus as it was meant, so whatever the check reports is false or a bug in it.

triton-grf run --check benchmarks/false_findings.py written [--limit N]
triton-grf run --check benchmarks/false_findings.py inductor [--small]
"""

from __future__ import annotations

import argparse
import random
from collections import Counter

import torch
import triton
from triton.runtime.errors import OutOfResources

from corpus import written_cases
from corpus._models import workloads
from corpus.launches import launch


def _launch_written(limit: int | None) -> None:
    """With a limit, every kernel still comes once before any comes again."""
    cases, seen = written_cases(), Counter[str]()
    random.Random(0).shuffle(cases)

    def turn(case):
        seen[case.source.name] += 1
        return seen[case.source.name]

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
    outcomes = Counter[str]()
    for case in sorted(cases, key=turn)[:limit]:
        try:
            launch(case)
            outcome = "launched"
        except OutOfResources:
            outcome = "too large for the GPU"
        print(f"{case.name}: {outcome}", flush=True)
        outcomes[outcome] += 1
    print(*(f"{count} of {len(cases)} {each}" for each, count in outcomes.items()), sep="\n")


def _step_models(small: bool) -> None:
    for name, make, inputs, trains in workloads(small):
        model = torch.compile(make().bfloat16().train(trains), fullgraph=True, dynamic=False)
        inputs = [
            each.normal_() if each.is_floating_point() else each.random_(999) for each in inputs
        ]
        with torch.set_grad_enabled(trains):
            loss = model(*inputs)
        if trains:
            loss.backward()
        print(f"{name}: loss {loss.item():.4g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("written", "inductor"))
    parser.add_argument("--limit", type=int, help="launch only this many of the written cases")
    parser.add_argument("--small", action="store_true", help="shrink the models and their inputs")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_default_device("xpu")
    if args.part == "written":
        _launch_written(args.limit)
    else:
        _step_models(args.small)


if __name__ == "__main__":
    main()
