"""Computes a product with the vendor's library, through PyTorch, and says when to do so."""

from __future__ import annotations

import functools

import torch

from .._backend import Backend
from .._choices import vendor_rounds_to_tf32
from .config import FLOATS, Epilogue, GemmConfig, MatrixLayout
from .problem import Operands, Problem

_ALIGNMENT_BYTES = 16
# On an H100, Triton's fp8 tiles are faster than the library up to about this many results.
_FEWEST_FP8_RESULTS = 2**21
_ACTIVATIONS = {
    "relu": torch.relu_,
    "gelu": functools.partial(torch.ops.aten.gelu_, approximate="tanh"),
    "silu": torch.ops.aten.silu_,
}


def _is_scaled_mm(problem: Problem) -> bool:
    """True for an fp8 linear layer with row-wise scales, in the layout of `torch._scaled_mm`."""
    m, n, k = problem.m, problem.n, problem.k
    fp8 = torch.float8_e4m3fn
    layouts = MatrixLayout(fp8, (m, k)), MatrixLayout(fp8, (k, n), (1, k))
    config = GemmConfig(
        *layouts, MatrixLayout(torch.bfloat16, (m, n)), a_scale="vector", b_scale="vector"
    )
    aligned = n % _ALIGNMENT_BYTES == k % _ALIGNMENT_BYTES == 0
    return aligned and problem == Problem(config, Epilogue.DEFAULT)


def supports(problem: Problem, backend: Backend) -> bool:
    """True for regular products in one floating-point dtype, and fp8 linear layers on Hopper."""
    if problem.ragged or not problem.k:
        return False
    if problem.config.a.dtype in FLOATS:
        return len({operand.dtype for operand in problem.operands.values()}) == 1
    return backend.arch == "sm_90" and _is_scaled_mm(problem)


def is_default(problem: Problem) -> bool:
    """True unless Triton was measured to be as fast, or fuses a pass over the result."""
    config = problem.config
    if config.a.dtype not in FLOATS:
        return problem.m * problem.n >= _FEWEST_FP8_RESULTS
    if config.a.dtype == torch.float32:
        # PyTorch cannot be asked for tf32 in one call alone.
        return not config.tf32
    return not (problem.epilogue.activation or (config.beta and problem.epilogue.has_bias))


def is_plain_mm(problem: Problem) -> bool:
    """True if `torch.mm` or `torch.addmm` alone gives the result, whatever PyTorch's settings."""
    config = problem.config
    plain = config.alpha == 1 and not problem.epilogue.activation
    return plain and config.a.dtype.itemsize == 2 and len(config.d.shape) == 2


def rejects_call(problem: Problem, operands: Operands) -> bool:
    """True if this call needs Triton: the library would use TF32, or an address is misaligned."""
    config = problem.config
    if config.a.dtype == torch.float32:
        return not config.tf32 and vendor_rounds_to_tf32(operands.a.device)
    return operands.a_scale is not None and any(
        each is not None and each.data_ptr() % _ALIGNMENT_BYTES for each in operands
    )


def run_vendor(problem: Problem, operands: Operands, partials: None = None) -> None:
    config = problem.config
    a, b, d, bias = operands.a, operands.b, operands.d, operands.bias
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in operands):
        with torch.no_grad():
            return run_vendor(problem, operands)
    plain, adding = torch.mm, torch.addmm
    if d.dim() == 3:
        plain, adding = torch.bmm, torch.baddbmm
        a, b = a.expand(len(d), -1, -1), b.expand(len(d), -1, -1)
    if operands.a_scale is not None and operands.b_scale is not None:
        scales = operands.a_scale[:, None], operands.b_scale[None]
        torch._scaled_mm(a, b, *scales, out_dtype=d.dtype, out=d)
    elif config.beta:
        adding(operands.c, a, b, alpha=config.alpha, beta=config.beta, out=d)
        if bias is not None:
            d.add_(bias)
    elif bias is not None:
        adding(bias, a, b, alpha=config.alpha, out=d)
    elif config.alpha != 1:
        adding(d, a, b, alpha=config.alpha, beta=0, out=d)
    else:
        plain(a, b, out=d)
    if operands.aux is not None:
        operands.aux.copy_(d)
    if problem.epilogue.activation:
        _ACTIVATIONS[problem.epilogue.activation](d)
    return None
