"""The three row quantisers as `torch.library` ops."""

from __future__ import annotations

from typing import Any, Literal

import torch
from torch import Tensor

from .._library import define_op
from .._overlap import check_apart
from . import reference
from .launches import Problem, check, prepare

Rounding = Literal["half_even", "toward_zero"]


def _quantise(problem: Problem, total: Tensor | None = None, eps: float | None = None) -> Any:
    """`(q, scale)` from the kernel, or None where the PyTorch reference is used."""
    found = prepare(*problem)
    if found == "reference":
        return None
    x, _, dtype, _, smooth_scale, out, ids, residual, weight = problem
    if found == "copy":
        residual = None if residual is None else residual.contiguous()
        return _quantise(problem._replace(x=x.contiguous(), residual=residual), total, eps)
    launch, new_q, new_scale = found
    q, scale = new_q() if out is None else out, new_scale()
    # The kernel writes bytes, since no vendor's Triton takes pointers to every fp8 type.
    codes = q if dtype is torch.int8 else q.view(torch.int8)
    launch(x, codes, scale, smooth_scale, ids, residual, weight, total, eps)
    return q, scale


def _fake(problem: Problem) -> tuple[Tensor, Tensor]:
    shape = check(problem)
    scale = problem.x.new_empty(shape[:-1], dtype=torch.float32)
    return problem.x.new_empty(shape, dtype=problem.dtype), scale


def _run_plain(x: Tensor, smooth_scale: Tensor, dtype: torch.dtype, rounding: str) -> Any:
    problem = Problem(x, "smoothquant", dtype, rounding, smooth_scale)
    return _quantise(problem) or reference.smoothquant(x, smooth_scale, dtype, rounding)


def _run_into(x: Tensor, smooth_scale: Tensor, out: Tensor, rounding: str) -> Tensor:
    check_apart("smoothquant", "out", out, {"x": x, "smooth_scale": smooth_scale})
    outputs = _quantise(Problem(x, "smoothquant", out.dtype, rounding, smooth_scale, out))
    if outputs is None:
        outputs = reference.smoothquant(x, smooth_scale, out.dtype, rounding)
        out.copy_(outputs[0])
    return outputs[1]


def _moe_problem(x: Tensor, smooth_scale: Tensor, ids: Tensor, *format: Any) -> Problem:
    dtype, rounding = format
    return Problem(x, "moe_smoothquant", dtype, rounding, smooth_scale, None, ids.contiguous())


def _run_moe(*arguments: Any) -> Any:
    return _quantise(_moe_problem(*arguments)) or reference.moe_smoothquant(*arguments)


def _norm_problem(*arguments: Any) -> Problem:
    x, residual, weight, smooth_scale, eps, dtype, rounding = arguments
    op = "add_rmsnorm_quant"
    if not eps >= 0:
        raise ValueError(f"{op}: eps must be zero or more, not {eps}")
    return Problem(x, op, dtype, rounding, smooth_scale, None, None, residual, weight)


def _run_norm(*arguments: Any) -> tuple[Tensor, ...]:
    problem = _norm_problem(*arguments)
    total = torch.empty_like(problem.x, memory_format=torch.contiguous_format)
    outputs = _quantise(problem, total, float(arguments[4]))
    return (*outputs, total) if outputs else reference.add_rmsnorm_quant(*arguments)


def _run_norm_only(*arguments: Any) -> tuple[Tensor, ...]:
    outputs = _quantise(_norm_problem(*arguments), None, float(arguments[4]))
    return outputs or reference.add_rmsnorm_quant(*arguments)[:2]


_FORMAT = "ScalarType dtype, str rounding"
_NORM = f"Tensor x, Tensor residual, Tensor weight, Tensor? smooth_scale, float eps, {_FORMAT}"

_plain = define_op(
    f"smoothquant(Tensor x, Tensor smooth_scale, {_FORMAT}) -> (Tensor, Tensor)",
    _run_plain,
    lambda x, smooth, dtype, rounding: _fake(Problem(x, "smoothquant", dtype, rounding, smooth)),
)
_into = define_op(
    "smoothquant_into(Tensor x, Tensor smooth_scale, Tensor(a!) out, str rounding) -> Tensor",
    _run_into,
    lambda x, smooth, out, mode: _fake(Problem(x, "smoothquant", out.dtype, mode, smooth, out))[1],
)
_moe = define_op(
    f"moe_smoothquant(Tensor x, Tensor smooth_scale, Tensor topk_ids, {_FORMAT})"
    " -> (Tensor, Tensor)",
    _run_moe,
    lambda *arguments: _fake(_moe_problem(*arguments)),
)
_norm = define_op(
    f"add_rmsnorm_quant({_NORM}) -> (Tensor, Tensor, Tensor)",
    _run_norm,
    lambda x, *others: (*_fake(_norm_problem(x, *others)), x.new_empty(x.shape)),
)
_norm_only = define_op(
    f"add_rmsnorm_quant_no_sum({_NORM}) -> (Tensor, Tensor)",
    _run_norm_only,
    lambda *arguments: _fake(_norm_problem(*arguments)),
)


def smoothquant(
    x: Tensor,
    smooth_scale: Tensor,
    *,
    dtype: torch.dtype = torch.int8,
    rounding: Rounding = "half_even",
    out: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Quantise each row of `y = x[..., n] * smooth_scale[n]` to `(q[..., n], scale[...])`.

    In float32, `scale = max|y| / largest value of dtype` and `q = round(y / scale)`. A zero row
    has scale 0; a row with NaN or infinity has that as its scale; the codes of both are zero.
    `out`, which may have a row stride of its own, receives `q`.
    """
    if out is None:
        return _plain(x, smooth_scale, dtype, rounding)
    if out.dtype != dtype:
        raise TypeError(f"smoothquant: out is {out.dtype} but dtype is {dtype}; make them agree")
    return out, _into(x, smooth_scale, out, rounding)


def moe_smoothquant(
    x: Tensor,
    smooth_scale: Tensor,
    topk_ids: Tensor,
    *,
    dtype: torch.dtype = torch.int8,
    rounding: Rounding = "half_even",
) -> tuple[Tensor, Tensor]:
    """`smoothquant` of each of T tokens `x[..., n]` for each of its k experts `topk_ids[..., k]`.

    `smooth_scale` is `[experts, n]`. Slot j of token t is row `j*T + t` of `q[k*T, n]` and
    `scale[k*T]`. An id that names no expert, such as -1, gives a zero row.
    """
    return _moe(x, smooth_scale, topk_ids, dtype, rounding)


def add_rmsnorm_quant(
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    *,
    smooth_scale: Tensor | None = None,
    eps: float = 1e-5,
    dtype: torch.dtype = torch.int8,
    rounding: Rounding = "half_even",
    save_sum: bool = True,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Quantise `rms_norm(x + residual) * weight * smooth_scale` by rows to `(q, scale, sum)`.

    The norm is that of the float32 sum. `sum` has the dtype of `x`, or is None without `save_sum`.
    """
    if save_sum:
        return _norm(x, residual, weight, smooth_scale, eps, dtype, rounding)
    q, scale = _norm_only(x, residual, weight, smooth_scale, eps, dtype, rounding)
    return q, scale, None
