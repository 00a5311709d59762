"""Computes a product with the vendor's library, through PyTorch, and says when to do so."""

from __future__ import annotations

import functools

import torch
from torch import Tensor
from torch.nn import functional

from .._backend import Backend
from .._choices import is_measured, vendor_rounds_to_tf32
from .._compat import autocast_disabled
from .config import FLOATS, FP8, MatrixLayout
from .problem import Operands, Problem

_ALIGNMENT_BYTES = 16
# On CUDA and ROCm, `torch._int_mm` needs more rows than this, and widths in multiples of the next.
_TOO_FEW_INT8_ROWS, _INT8_WIDTH_UNIT = 16, 8
# On an H100, Triton's fp8 tiles beat the library's row-wise kernel up to about this many results,
# or twice as many with fast accumulation. Its kernel for single scales is faster at any size.
_FEWEST_FP8_RESULTS = 2**20
_ACTIVATIONS = {
    "relu": torch.relu_,
    "gelu": functools.partial(torch.ops.aten.gelu_, approximate="tanh"),
    "silu": torch.ops.aten.silu_,
}


def _is_dense(layout: MatrixLayout, *, by_columns: bool = False) -> bool:
    strides = (1, layout.shape[0]) if by_columns else ()
    return layout == MatrixLayout(layout.dtype, layout.shape, strides)


def _is_int_mm(problem: Problem, backend: Backend) -> bool:
    b = problem.config.b
    if backend.name == "xpu":
        return _is_dense(b) or _is_dense(b, by_columns=True)
    aligned = problem.n % _INT8_WIDTH_UNIT == problem.k % _INT8_WIDTH_UNIT == 0
    return aligned and _is_dense(b, by_columns=True)


def _has_vector_scale(problem: Problem) -> bool:
    return "vector" in (problem.config.a_scale, problem.config.b_scale)


def _is_scaled_mm(problem: Problem) -> bool:
    config = problem.config
    wide = [dtype for dtype in (config.a.dtype, config.b.dtype) if "e5m2" in str(dtype)]
    if _has_vector_scale(problem):
        has_dtypes = config.d.dtype == torch.bfloat16 and not wide
    else:
        has_dtypes = len(wide) < 2
    return (
        has_dtypes
        and config.alpha == 1
        and problem.n % _ALIGNMENT_BYTES == problem.k % _ALIGNMENT_BYTES == 0
        and _is_dense(config.b, by_columns=True)
        and (not problem.epilogue.has_bias or config.bias_dtype == config.d.dtype != torch.float32)
    )


def supports(problem: Problem, backend: Backend) -> bool:
    """True for regular products in one floating-point dtype, and for 8-bit linear layers."""
    config = problem.config
    if problem.ragged or not problem.k:
        return False
    if config.a.dtype in FLOATS:
        return len({operand.dtype for operand in problem.operands.values()}) == 1
    is_layer = (
        len(config.d.shape) == 2
        and config.d.dtype not in FP8
        and not problem.operands.keys() & {"c", "c_scale", "d_scale", "d_amax"}
        and _is_dense(config.a)
        and _is_dense(config.d)
    )
    if config.a.dtype == torch.int8:
        return is_layer and _is_int_mm(problem, backend)
    return is_layer and _is_scaled_mm(problem)


def is_default(problem: Problem, backend: Backend) -> bool:
    """True unless Triton was measured to be as fast."""
    config = problem.config
    if not is_measured(backend) or config.a.dtype == torch.float32:
        return True
    if config.a.dtype == torch.int8 or problem.epilogue.activation:
        return False
    if config.a.dtype in FP8:
        is_large = problem.m * problem.n >= _FEWEST_FP8_RESULTS * (1 + problem.fast_accum)
        return is_large or not _has_vector_scale(problem)
    return not (config.beta and problem.epilogue.has_bias)


def is_plain_mm(problem: Problem) -> bool:
    """True if `torch.mm` or `torch.addmm` alone gives the result, whatever PyTorch's settings."""
    config = problem.config
    plain = config.alpha == 1 and not problem.epilogue.activation
    return plain and config.a.dtype.itemsize == 2 and len(config.d.shape) == 2


def rejects_call(problem: Problem, backend: Backend, operands: Operands) -> bool:
    """True if this call needs Triton: for PyTorch's TF32 setting, or for a misaligned address."""
    config = problem.config
    if config.a.dtype == torch.float32:
        # PyTorch cannot be asked for TF32, or for none, in one call alone.
        rounds = vendor_rounds_to_tf32(operands.a.device)
        return is_measured(backend) and not rounds if config.tf32 else rounds
    return config.a.dtype.itemsize == 1 and any(
        each is not None and each.data_ptr() % _ALIGNMENT_BYTES for each in operands
    )


def _run_floats(problem: Problem, operands: Operands) -> None:
    config = problem.config
    a, b, d, bias = operands[:4]
    plain, adding = torch.mm, torch.addmm
    if d.dim() == 3:
        plain, adding = torch.bmm, torch.baddbmm
        a, b = a.expand(len(d), -1, -1), b.expand(len(d), -1, -1)
    if config.beta:
        adding(operands.c, a, b, alpha=config.alpha, beta=config.beta, out=d)
        if bias is not None:
            d.add_(bias)
    elif bias is not None:
        adding(bias, a, b, alpha=config.alpha, out=d)
    elif config.alpha != 1:
        adding(d, a, b, alpha=config.alpha, beta=0, out=d)
    else:
        plain(a, b, out=d)


def _run_int8(problem: Problem, operands: Operands) -> None:
    a, b, d, bias = operands[:4]
    alpha, padded = problem.config.alpha, a.is_cuda and len(a) <= _TOO_FEW_INT8_ROWS
    if d.dtype == torch.int32 and alpha == 1 and bias is None and not padded:
        torch._int_mm(a, b, out=d)
        return
    if padded:
        a = functional.pad(a, (0, 0, 0, 2 * _TOO_FEW_INT8_ROWS - len(a)))
    x = torch._int_mm(a, b)[: len(d)]
    if operands.a_scale is not None:
        x = x * operands.a_scale.view(-1, 1)
    elif d.dtype != torch.int32:
        x = x.float()
    if alpha != 1:
        x *= int(alpha) if d.dtype == torch.int32 else alpha
    # The last pass also converts the result.
    if operands.b_scale is None:
        torch.add(x, 0 if bias is None else bias, out=d)
    elif bias is None:
        torch.mul(x, operands.b_scale.view(-1), out=d)
    else:
        torch.addcmul(bias, x, operands.b_scale.view(-1), out=d)


def _run_fp8(problem: Problem, operands: Operands) -> None:
    a, b, d, bias = operands[:4]
    shapes = ((problem.m, 1), (1, problem.n)) if _has_vector_scale(problem) else ((), ())

    def shaped(scale: Tensor | None, shape: tuple[int, ...]) -> Tensor:
        if scale is None:
            return a.new_ones(shape, dtype=torch.float32)
        return scale.view(shape) if scale.numel() > 1 or not shape else scale.view(()).repeat(shape)

    scales = map(shaped, (operands.a_scale, operands.b_scale), shapes)
    options = {"out_dtype": d.dtype, "use_fast_accum": problem.fast_accum}
    torch._scaled_mm(a, b, *scales, bias=bias, out=d, **options)


def run_vendor(problem: Problem, operands: Operands, partials: None = None) -> None:
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in operands):
        with torch.no_grad():
            return run_vendor(problem, operands)
    dtype = problem.config.a.dtype
    run = _run_floats if dtype in FLOATS else _run_int8 if dtype == torch.int8 else _run_fp8
    with autocast_disabled():
        run(problem, operands)
    if operands.aux is not None:
        operands.aux.copy_(operands.d)
    if problem.epilogue.activation:
        _ACTIVATIONS[problem.epilogue.activation](operands.d)
    return None
