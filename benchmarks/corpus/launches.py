"""A correct launch of each written kernel: several programs, and ragged edges where it has masks.

No tensor is longer than the kernel needs, so an access just past one would be out of bounds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import triton
from triton import cdiv

from ._case import Case

_DTYPES = {
    "*bf16": torch.bfloat16,
    "*fp16": torch.float16,
    "*fp32": torch.float32,
    "*i8": torch.int8,
    "*i64": torch.int64,
}
_ROWS, _STEPS = 3, 16
# By kernel name. Each takes the constexprs, and `short`, which gives a size just below another.
_SHAPES: dict[str, Callable[..., dict[str, Any]]] = {}


def _shapes(kernels: str) -> Callable[[Callable[..., dict[str, Any]]], None]:
    """The result has `grid`, the integers, and for a pointer a tensor or a number of elements.

    `elements` stands for the pointers that it does not name.
    """
    return lambda function: _SHAPES.update(dict.fromkeys(kernels.split(), function))


def _rows(n):
    vectors = dict.fromkeys(("w_ptr", "smooth_f32", "sums_f32"), n)
    scalars = dict.fromkeys(("rstd_f32", "scale_f32", "loss_f32", "score_f32", "token_ids"), _ROWS)
    return dict(grid=(_ROWS,), elements=_ROWS * n, n=n, stride=n, **vectors, **scalars)


@_shapes("rms_norm layer_norm_grad quantise_row softmax_grad distil greedy_token")
def _(short, BLOCK):
    return dict(_rows(short(BLOCK)), stats_f32=2 * _ROWS)


@_shapes("swiglu geglu_grad running_sum linear_recurrence")
def _(short, BLOCK):
    return _rows(short(BLOCK))


@_shapes("add_layer_norm")
def _(short, BLOCK):
    return dict(_rows(short(BLOCK)), b_ptr=short(BLOCK))


@_shapes("looped_norm kl_divergence total_variation cross_entropy")
def _(short, BLOCK):
    n = short(2 * BLOCK)
    return dict(_rows(n), label_ids=torch.tensor([5, -100, n - 1]))


@_shapes("softmax rms_norm_grad")
def _(short, BLOCK):
    n = short(BLOCK)
    return dict(_rows(n), elements=_STEPS * n, rows=_STEPS, rstd_f32=_STEPS, dw_f32=_ROWS * n)


@_shapes("scaled_add adam_step dropout positions soft_cap")
def _(short, BLOCK):
    return {"grid": (3,), "elements": short(3 * BLOCK), "n": short(3 * BLOCK), "seed": 16}


@_shapes("blend")
def _(short, BLOCK):
    return {"grid": (2,), "elements": 2 * BLOCK}


@_shapes("resample")
def _(short, BLOCK):
    last = max(at % 48 * 3136 + at // 48 % 28 * 2 + at // 48 // 28 * 112 for at in range(2 * BLOCK))
    return {"grid": (2,), "x_ptr": last + 2, "bias_f32": 48, "y_ptr": 2 * BLOCK}


@_shapes("gated_head_norm")
def _(short, R, D):
    rows, n = short(3 * R), short(D)
    return {"grid": (cdiv(rows, R),), "elements": rows * n, "rows": rows, "n": n, "w_ptr": n}


@_shapes("column_moments")
def _(short, R, D):
    rows, n = short(3 * R), short(2 * D)
    return {"grid": (2,), "x_ptr": rows * n, "out_f32": 2 * n, "rows": rows, "n": n}


@_shapes("quantise_tile")
def _(short, R, D):
    return {"grid": (2, 2), "elements": 4 * R * D, "scale_f32": 4 * R, "stride": 2 * D}


@_shapes("unit_rows column_products")
def _(short, R, D):
    return {"grid": (2,), "elements": 2 * R * D, "w_ptr": D, "out_f32": 2 * D}


@_shapes("rotate")
def _(short, R, D):
    heads, half = short(R), short(D)
    return {
        "grid": (3,),
        "elements": 3 * half,
        "q_ptr": 6 * heads * half,
        "heads": heads,
        "half": half,
    }


@_shapes("transpose causal_conv embed")
def _(short, R, D):
    rows, n = short(3 * R), short(2 * D)
    others = {"w_ptr": 4 * n, "table_ptr": 10 * n, "token_ids": torch.randint(10, (rows,))}
    return dict(grid=(cdiv(rows, R), 2), elements=rows * n, rows=rows, n=n, **others)


@_shapes("chunk_decay")
def _(short, K, V):
    steps, n = short(2 * K), short(4 * V)
    return {"grid": (2, cdiv(n, V)), "elements": steps * n, "steps": steps, "n": n}


@_shapes("delta_rule")
def _(short, K, V):
    values = dict.fromkeys(("v_ptr", "y_ptr"), 2 * _STEPS * V)
    return dict(grid=(2,), elements=2 * _STEPS * K, state_f32=2 * K * V, steps=_STEPS, **values)


@_shapes("selective_state")
def _(short, K, V):
    states = {"a_f32": 2 * K * V, "bc_ptr": 2 * _STEPS * V}
    return dict(grid=(2,), elements=2 * _STEPS * K, steps=_STEPS, **states)


@_shapes("chunk_state")
def _(short, T, K, V):
    steps = short(3 * T)
    inputs = {"k_ptr": steps * K, "v_ptr": steps * V}
    return dict(grid=(1,), h_ptr=cdiv(steps, T) * K * V, steps=steps, **inputs)


@_shapes("chunk_output")
def _(short, T, K, V):
    keys = dict.fromkeys(("q_ptr", "k_ptr"), 2 * T * K)
    return dict(grid=(2,), elements=2 * T * V, h_ptr=2 * K * V, gate_f32=2 * T, **keys)


def _product(M, N, m, n, k):
    left = dict.fromkeys(("a_ptr", "a_i8", "a_f32", "x_ptr"), m * k)
    right = dict.fromkeys(("b_ptr", "b_i8", "b_f32", "w_ptr"), k * n)
    return dict(grid=(cdiv(m, M), cdiv(n, N)), elements=m * n, m=m, n=n, k=k, **left, **right)


@_shapes("matmul block_matmul deep_matmul described")
def _(short, M, N, K):
    return _product(M, N, short(3 * M), short(2 * N), short(3 * K))


@_shapes("gated_matmul")
def _(short, M, N, K):
    n, k = short(2 * N), short(3 * K)
    return dict(_product(M, N, short(3 * M), n, k), b_ptr=2 * k * n)


@_shapes("unmasked int8_matmul")
def _(short, M, N, K):
    return dict(_product(M, N, 2 * M, 2 * N, 2 * K), scale_f32=2 * N)


@_shapes("exact_product")
def _(short, M, N, K):
    return _product(M, N, 2 * M, N, K)


@_shapes("fixed_linear")
def _(short, M, N, K):
    return dict(_product(M, N, 2 * M, N, 2048), y_ptr=(2 * M - 1) * 8192 + N)


@_shapes("persistent_linear")
def _(short, M, N, K):
    return dict(_product(M, N, short(3 * M), 2 * N, short(3 * K)), grid=(3,), bias_ptr=2 * N)


@_shapes("routed")
def _(short, M, N, K):
    m, n, k = short(2 * M), 2 * N, short(3 * K)
    experts = torch.tensor([0, 1] + [-1] * (m - 2))
    plan = torch.cat([experts, torch.randperm(m), torch.full((2 * M - m,), m)])
    inputs = {"x_ptr": m // 2 * k, "w_ptr": 2 * n * k, "plan_ids": plan, "gain_f32": m}
    return dict(_product(M, N, m, n, k), grid=(3, 2), **inputs)


@_shapes("routed_gate")
def _(short, M, N, K):
    n, k = 2 * N, short(3 * K)
    return dict(_product(M, N, short(3 * M), n, k), w_ptr=6 * n * k, plan_ids=torch.arange(3))


@_shapes("block_attention unmasked_attention query_grad")
def _(short, M, N, D):
    n = 2 * max(M, N)
    return {"grid": (n // M,), "elements": n * D, "stats_f32": 2 * n, "n": n}


@_shapes("causal_attention described_attention")
def _(short, M, N, D):
    n = short(3 * M)
    return {"grid": (cdiv(n, M),), "elements": n * D, "n": n}


@_shapes("paged_decode")
def _(short, N, D):
    n, pages = short(3 * N), dict.fromkeys(("k_ptr", "v_ptr"), 64 * D)
    return dict(grid=(2,), elements=2 * D, page_ids=torch.randint(64, (n,)), n=n, **pages)


def arguments(case: Case) -> tuple[tuple[int, ...], list[Any]]:
    """The grid, and a value for each of the kernel's parameters."""
    source, names = case.source, case.source.fn.arg_names
    constexprs = {names[index]: value for (index,), value in source.constants.items()}

    def short(size: int) -> int:
        return size - 3 if case.name.endswith("-odd") else max(16, (size - 1) // 16 * 16)

    shapes = _SHAPES[source.fn.__name__](short, **constexprs) | constexprs

    def value(name: str, kind: str) -> Any:
        if kind not in _DTYPES:
            return 0.5 if kind == "fp32" else shapes[name]
        given = shapes[name if name in shapes else "elements"]
        return given if torch.is_tensor(given) else (4 * torch.rand(given)).to(_DTYPES[kind])

    return (*shapes["grid"], 1, 1)[:3], [value(*each) for each in source.signature.items()]


def launch(case: Case) -> None:
    grid, values = arguments(case)
    triton.compile(case.source, options=case.options)[grid](*values)
