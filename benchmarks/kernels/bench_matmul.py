"""Regular and grouped bf16 products with their default algorithms, and a plan's host cost."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import triton
import triton.language as tl
from harness import Row, copies_to_defeat_cache, device_us, host_us
from torch.nn import functional

from triton_grf_kernels import (
    BlasLt,
    Epilogue,
    GemmConfig,
    GroupedGemmConfig,
    MatrixLayout,
    grouped_matmul,
    matmul,
)
from triton_grf_kernels._launch import Launch

DENSE_MNK = ((4096, 4096, 4096), (8192, 8192, 8192), (16, 4096, 4096), (2048, 11008, 4096))
GROUPED_GMNK = ((8, 4096, 14336, 4096), (64, 8192, 1408, 2048), (128, 2048, 768, 2048))
# Large products run into the power limit, and their times wander by several percent.
_SAMPLES = 21
_ACTIVATIONS = {"gelu": functools.partial(functional.gelu, approximate="tanh"), "relu": torch.relu_}

Pairs = list[tuple[torch.Tensor, torch.Tensor]]


def _pairs(device: torch.device, m: int, n: int, k: int, *groups: int) -> Pairs:
    random = functools.partial(torch.randn, device=device, dtype=torch.bfloat16)
    copies = copies_to_defeat_cache(2 * (m * k + max(groups, default=1) * k * n + m * n))
    return [(random(m, k), random(*groups, k, n).mul_(k**-0.5)) for _ in range(copies)]


def _race(pairs: Pairs, contenders: dict[str, Callable[..., torch.Tensor]]) -> dict[str, float]:
    ours, *theirs = (call(*pairs[0]) for call in contenders.values())
    for result in theirs:
        torch.testing.assert_close(ours, result, rtol=2e-2, atol=4e-2)
    calls = {
        name: [functools.partial(call, *pair) for pair in pairs]
        for name, call in contenders.items()
    }
    return device_us(ours.device, calls, samples=_SAMPLES)


def _plan(a: torch.Tensor, b: torch.Tensor, epilogue: Epilogue = Epilogue.DEFAULT) -> Any:
    layouts = MatrixLayout.of(a), MatrixLayout.of(b), MatrixLayout(a.dtype, (len(a), b.shape[-1]))
    config = GroupedGemmConfig(*layouts, groups=len(b)) if b.dim() == 3 else GemmConfig(*layouts)
    return BlasLt.get(a).plan(config, epilogue)


def _with_epilogue(pairs: Pairs, case: str, activation: str) -> Row:
    bias = torch.randn_like(pairs[0][1][0])
    use_gelu = activation == "gelu"
    us = _race(
        pairs,
        {
            "ours": functools.partial(matmul, bias=bias, activation=activation),
            "fused": functools.partial(torch._addmm_activation, bias, use_gelu=use_gelu),
            "unfused": lambda a, b: _ACTIVATIONS[activation](torch.addmm(bias, a, b)),
        },
    )
    ours = us.pop("ours")
    algorithm = _plan(*pairs[0], Epilogue((True, activation, False))).default_algorithm
    times = {"ours": ours, "fastest PyTorch form": min(us.values())}
    notes = {"algorithm": algorithm.name, **{f"{name}_us": round(t, 1) for name, t in us.items()}}
    return Row(f"matmul, bias and {activation}", case, times, notes)


def _grouped(device: torch.device, groups: int, m: int, n: int, k: int) -> Row:
    pairs = _pairs(device, m, n, k, groups)
    # Each token goes to an expert at random.
    sizes = torch.bincount(torch.randint(groups, (m,), device=device), minlength=groups).int()
    ends = sizes.cumsum(0).int()
    contenders = {
        "ours": lambda a, b: grouped_matmul(a, b, sizes),
        "torch._grouped_mm": lambda a, b: torch._grouped_mm(a, b, ends),
    }
    notes = {"algorithm": _plan(*pairs[0]).default_algorithm.name}
    return Row("grouped matmul", f"{groups}x{m}x{n}x{k}", _race(pairs, contenders), notes)


@triton.jit
def _add(a, b, d):
    tl.store(d, tl.load(a) + tl.load(b))


def _host_cost(device: torch.device, form: str) -> Row:
    """The peer is the same kernel with its arguments ready. The notes hold a minimal launch."""
    a, b, d = torch.randn(3, 256, 256, device=device, dtype=torch.bfloat16)
    plan = _plan(a, b)
    algorithm = next(one for one in plan.algorithms(128, 0) if one.name.startswith(form))
    with mock.patch.object(Launch, "__call__", autospec=True) as spy:
        plan.execute(a, b, d, algorithm=algorithm)
    contenders = {
        "ours": lambda: plan.execute(a, b, d, algorithm=algorithm),
        "bare Triton launch": functools.partial(Launch.through_jit, *spy.call_args.args),
        "three_pointer_kernel_us": lambda: _add[(1,)](a, b, d),
        "matmul_front_us": lambda: matmul(a, b),
        "torch_mm_us": lambda: torch.mm(a, b),
    }
    us = host_us(device, contenders)
    notes = {name: round(us.pop(name), 1) for name in contenders if name.endswith("_us")}
    return Row("matmul plan, host cost", form, us, notes)


def rows(device: torch.device) -> Iterator[Row]:
    torch.manual_seed(0)
    for shape in DENSE_MNK:
        pairs, case = _pairs(device, *shape), "x".join(map(str, shape))
        us = _race(pairs, {"ours": matmul, "cuBLAS" if device.type == "cuda" else "mm": torch.mm})
        yield Row("matmul", case, us, {"algorithm": _plan(*pairs[0]).default_algorithm.name})
        for activation in _ACTIVATIONS:
            yield _with_epilogue(pairs, case, activation)
    for grouped_shape in GROUPED_GMNK:
        yield _grouped(device, *grouped_shape)
    square = torch.empty(256, 256, device=device, dtype=torch.bfloat16)
    for form in sorted({one.name.partition("_")[0] for one in _plan(square, square).algorithms()}):
        yield _host_cost(device, form)
