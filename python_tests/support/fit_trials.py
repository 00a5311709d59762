"""Executes random kernels under `never` and under `fit`, on the CPU device.

    PYTHONPATH=python_tests python -m support.fit_trials FIRST_SEED COUNT [--really-spill] [--check]

A kernel that really spills takes IGC seconds, and its result does not depend on IGC. So by default
the kernels are small, and `fit` is told that they spill until it reaches a variant that was drawn.
"""

import argparse
import contextlib
import os
import random
import runpy
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from triton._C.libtriton import llvm
from triton.runtime.errors import OutOfResources

import triton_grf
from support import random_kernels
from support.cpu_device import executing, fresh
from triton_grf._compat.triton import stages
from triton_grf._core.record import Build
from triton_grf._core.run_policy import run_policy
from triton_grf._cpu.check import findings

_SMALL_TILE, _SPILLING_TILE = 512, 4096


@contextlib.contextmanager
def pretended_spills(goal, shortens=False):
    """Meanwhile every kernel spills until it has `goal` warps, and IGC is never run."""

    def steered(case, build, _):
        def pretend(goal, request):
            if request.shortened or (request.num_warps == goal and not shortens):
                return build(request)
            return Build(**asdict(request), grf=256, spill_bytes=1 + (request.num_warps != goal))

        outcome = run_policy(case, partial(pretend, goal))
        # If Triton could not compile the goal, a build that was only pretended must not be kept.
        if any(each.error for each in outcome.builds):
            return run_policy(replace(case, fixed_warps="failed"), partial(pretend, 0))
        return outcome

    def clean(spirv, *_, mode, num_warps, **__):
        return Build(mode, num_warps, grf=256, spill_bytes=0), spirv

    with (
        mock.patch.object(stages, "run_policy", steered),
        mock.patch.object(stages.builder, "build", clean),
    ):
        yield


# The kernels call no library, and reading it would take half of their time.
@mock.patch.object(llvm, "link_extern_libs", lambda *_: None)
def _execute(kernel, drawn, policy, check=False):
    memory = drawn.memory()
    pointers = (memory[start:] for start in drawn.starts)
    sizes = (random_kernels.ROUNDS, drawn.rows, drawn.columns)
    with executing(check=check) as driver:
        if policy == "fit":
            del driver.get_current_target().arch["triton_grf_spirv_only"]
        compiled = fresh(kernel)[(1,)](
            *pointers, *sizes, num_warps=drawn.num_warps, large_grf=policy
        )
    return memory, triton_grf.decision(compiled)


def trial(seed, folder, *, really_spills=False, check=False):
    """What is true of this seed's kernel, as a set of labels. Those in capitals are faults."""
    drawn = random_kernels.draw(seed, _SPILLING_TILE if really_spills else _SMALL_TILE)
    path = Path(folder, f"kernel_{seed}.py")
    path.write_text(drawn.source)
    kernel, expected = runpy.run_path(str(path))["kernel"], drawn.expected()
    try:
        as_written, _ = _execute(kernel, drawn, "never")
    except (RuntimeError, OutOfResources):
        return {"not compiled, even as written"}
    chance = random.Random(f"goal {seed}")
    goal, shortens = drawn.num_warps * chance.choice((2, 4, 4, 8, 16)), chance.random() < 0.25
    found = []
    with (
        contextlib.nullcontext() if really_spills else pretended_spills(goal, shortens),
        mock.patch.object(findings.found, "listeners", [found.append]),
    ):
        fitted, kept = _execute(kernel, drawn, "fit", check)
    is_sound, is_right = torch.equal(as_written, expected), torch.equal(fitted, expected)
    has_more_warps = kept["num_warps"] != drawn.num_warps
    # Intel's pipeliner moves a loop's loads above its stores, under either policy.
    is_wrong_alike = not is_right and torch.equal(fitted, as_written)
    facts = {
        "executed": True,
        "right under never": is_sound,
        "given more warps": has_more_warps,
        "warps left alone": not has_more_warps,
        "spread": kept["builds"][-1]["spread"],
        "shortened": kept["builds"][-1]["shortened"],
        "with a dot": "tl.dot" in drawn.body,
        "WRONG": (is_sound or has_more_warps) and not (is_right or is_wrong_alike),
        "RACES": has_more_warps and any(each.kind == "warp-race" for each in found),
        "wrong under both, alike": has_more_warps and is_wrong_alike,
    }
    return {label for label, holds in facts.items() if holds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--really-spill", action="store_true", help="large tiles, built by IGC")
    parser.add_argument("--check", action="store_true", help="look for races between the warps too")
    arguments = parser.parse_args()
    counts = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        # A cache of its own, as what `fit` was told is no part of a kernel's key.
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TRITON_CACHE_DIR"] = folder
            labels = trial(
                seed, folder, really_spills=arguments.really_spill, check=arguments.check
            )
        print(f"{seed}: {'; '.join(sorted(labels))}", flush=True)
        counts.update(labels)
    print(*(f"{count} {label}" for label, count in counts.most_common()), sep="\n")
    return bool(counts["WRONG"] + counts["RACES"])


if __name__ == "__main__":
    raise SystemExit(main())
