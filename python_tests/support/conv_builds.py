"""Builds the shipped convolution instances for a GPU that is not there."""

import contextlib
import itertools
import math
import os
from unittest import mock

import pytest
import torch

from support.conv_cases import DIRECTIONS, DTYPES, Case
from support.kernel_compile import backend_for, compile_launches
from triton_grf_kernels import _backend, conv_instances

# By default each tile is built once per kernel, and direction, dtype and index width take turns.
EVERY_BUILD = os.environ.get("TEST_EVERY_CONV_BUILD") == "1"


@contextlib.contextmanager
def tuned_for(target):
    """CPU tensors get `target`'s instances."""
    backend = backend_for(target)
    with mock.patch.object(_backend, "_cpu_backend", lambda: backend):
        yield


def _cases(instance):
    """The problems that take the most registers."""
    family, tile = instance.name.split("_")[:2]
    width = int(tile.split("x")[-1])
    side = math.isqrt(instance._tile.most_taps)
    dilated = Case.plain(96, 2, 1, 1, (side, side), (42, 42), dilation=2, padding=side - 1)
    if family == "depthwise":
        return [*(Case.plain(n, 2, 1, 1, (side, side), (9, 9)) for n in (96, 35)), dilated]
    if family == "patch":
        return [*(Case.plain(96, 2, 1, 1, (side, side), (19, 19), s) for s in (1, 2)), dilated]
    if family in ("slide", "strided"):
        stride = 1 if family == "slide" else 2
        return [Case.plain(20, 2, c, c, (3, 3), (9, 9), stride) for c in (4, width)]
    if family == "block":
        channels = 4 if instance._tile.packs else 64
        return [Case.plain(8, 2, channels, channels, (3, 3), (9, 9), stride) for stride in (1, 2)]
    channels = 1 if family == "direct" else 64
    return [Case.plain(8, 2, channels, channels, (3, 3), (9, 9))]


def shipped(*targets):
    """Parametrises a test with `target`, `instance` and `case`."""
    parameters = []
    turn = itertools.count()
    for target in targets:
        with tuned_for(target):
            by_kernel = {}
            for dtype, direction in itertools.product(DTYPES, DIRECTIONS):
                for instance in conv_instances(direction, 2, dtype, "cpu"):
                    key = instance.name.rpartition("_")[0], direction == "backward_weight"
                    by_kernel.setdefault(key, []).extend((instance, c) for c in _cases(instance))
        for variants in by_kernel.values():
            for instance, case in variants if EVERY_BUILD else [_pick(variants, next(turn))]:
                dtype = str(instance.dtype).removeprefix("torch.")
                label = f"{instance.direction}-{instance.name}-{dtype}-{case.groups}x{case.ins}"
                label += "-dilated" * (max(case.dilation) > 1)
                parameters.append(pytest.param(target, instance, case, id=f"{target}-{label}"))
    return pytest.mark.parametrize(("target", "instance", "case"), parameters)


def _pick(variants, turn):
    return variants[(7 * turn + turn // 2) % len(variants)]


def build(target, instance, case):
    tensors = case.empty(instance.dtype)
    if instance.name.startswith("patch") and instance._tile.outs == 1:
        tensors[::2] = [tensor.contiguous() for tensor in tensors[::2]]
    problem = case.problem(instance.direction, tensors)
    return compile_launches(target, lambda: instance.run(problem, *tensors))


def multiplies_matrices(instance):
    """Exact fp32 products have no matrix instruction on Intel and NVIDIA."""
    return (
        instance.name.startswith(("slide", "strided", "block", "gemm"))
        and instance.dtype != torch.float32
    )
