"""Checks the operands of any of the row quantisers, and prepares its launch."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import torch
import triton

from .._backend import Backend
from .._checks import check_choice, check_dtype, check_same_device, check_shape
from .._dependent_launch import has_dependent_launch
from .._launch import Launch
from .._layouts import Allocator, allocator, cached_by_layout, row_stride
from .device.rows import quantise_rows
from .reference import LIMITS
from .tiles import choose_config, has_native_cast, prefetch_distance_rows

_FLOATS = (torch.float16, torch.bfloat16, torch.float32)
# Rows may lie any distance apart, but a column is a 32-bit index.
_MOST_COLUMNS = 2**30
# Up to this size, the product that follows gains on an H100 by starting early.
_SHORT_ELEMENTS = 2**19


class Problem(NamedTuple):
    """The arguments of a call. Those that its op does not have are None."""

    x: torch.Tensor
    op: str
    dtype: torch.dtype
    rounding: str
    smooth_scale: torch.Tensor | None = None
    out: torch.Tensor | None = None
    topk_ids: torch.Tensor | None = None
    residual: torch.Tensor | None = None
    weight: torch.Tensor | None = None


def _check_experts(op: str, x: torch.Tensor, smooth_scale: torch.Tensor, ids: torch.Tensor) -> None:
    check_dtype(op, "topk_ids", ids.dtype, (torch.int32, torch.int64))
    if ids.dim() != x.dim() or ids.shape[:-1] != x.shape[:-1]:
        raise ValueError(
            f"{op}: topk_ids must have one row for each row of x {tuple(x.shape)}, not shape "
            f"{tuple(ids.shape)}"
        )
    if (
        smooth_scale.dim() != 2
        or smooth_scale.shape[0] == 0
        or smooth_scale.shape[1] != x.shape[-1]
    ):
        raise ValueError(
            f"{op}: smooth_scale must have shape (experts, {x.shape[-1]}) with at least one "
            f"expert, not {tuple(smooth_scale.shape)}"
        )


def _check_out(op: str, x: torch.Tensor, out: torch.Tensor) -> None:
    check_shape(op, "out", out, x.shape)
    stride = row_stride(out)
    if out.numel() > 0 and (stride is None or stride < out.shape[-1]):
        raise ValueError(
            f"{op}: the rows of out must be evenly spaced and must not overlap, but its shape is "
            f"{tuple(out.shape)} and its strides are {out.stride()}"
        )


def check(problem: Problem) -> tuple[int, ...]:
    """Check the arguments and return the shape of the quantised result."""
    x, op, dtype, rounding, smooth_scale, out, topk_ids, residual, weight = problem
    floats = {"x": x, "smooth_scale": smooth_scale, "residual": residual, "weight": weight}
    check_same_device(op, **floats, out=out, topk_ids=topk_ids)
    check_dtype(op, "dtype", dtype, LIMITS)
    check_choice(op, "rounding", rounding, ("half_even", "toward_zero"))
    if x.dim() == 0 or x.shape[-1] > _MOST_COLUMNS:
        raise ValueError(
            f"{op}: x needs a last dimension of at most 2**30 elements, not shape {tuple(x.shape)}"
        )
    width = x.shape[-1]
    shapes = {"smooth_scale": (width,), "residual": x.shape, "weight": (width,)}
    if topk_ids is not None and smooth_scale is not None:
        _check_experts(op, x, smooth_scale, topk_ids)
        del shapes["smooth_scale"]
    if out is not None:
        _check_out(op, x, out)
    for name, tensor in {**floats, "out": out}.items():
        if tensor is None:
            continue
        if name in floats:
            check_dtype(op, name, tensor.dtype, _FLOATS)
        if name in shapes:
            check_shape(op, name, tensor, shapes[name])
        if tensor.stride(-1) != 1 and width > 1 and tensor.numel() > 0:
            raise ValueError(
                f"{op}: the last dimension of {name} must have stride 1, not "
                f"{tensor.stride(-1)}; pass a contiguous tensor"
            )
    return tuple(x.shape) if topk_ids is None else (topk_ids.numel(), width)


class PreparedQuantiser(NamedTuple):
    launch: Launch
    new_q: Allocator
    new_scale: Allocator


@cached_by_layout
def prepare(backend: Backend, *fields: Any) -> PreparedQuantiser | Literal["reference", "copy"]:
    """The launch for a `Problem`'s fields, or "copy" if the rows are not evenly spaced."""
    problem = Problem(*fields)
    q_shape = check(problem)
    rows, width = math.prod(q_shape[:-1]), q_shape[-1]
    if backend.name == "reference" or rows * width == 0:
        return "reference"
    table = None if problem.topk_ids is None else problem.smooth_scale
    operands = {"x": problem.x, "q": problem.out, "residual": problem.residual, "smooth": table}
    strides = {"q": width}
    for name, tensor in operands.items():
        if tensor is not None:
            stride = row_stride(tensor)
            if stride is None:
                return "copy"
            strides[name] = stride
    alignment = math.gcd(width, *strides.values())
    config = choose_config(backend, width, alignment, fused_norm=problem.weight is not None)
    units = {name: stride // config.unit for name, stride in strides.items()}
    truncate = problem.rounding == "toward_zero"
    native = not truncate and has_native_cast(backend, problem.dtype)
    # The MoE and norm variants are not limited by reading x.
    prefetch = config.prefetch and table is None and problem.weight is None
    row_bytes = width * problem.x.element_size()
    options: dict[str, Any] = {"maxnreg": config.maxnreg} if config.maxnreg else {}
    launch = Launch(
        quantise_rows,
        backend,
        (triton.cdiv(rows, config.rows),),
        dependent=has_dependent_launch(backend),
        # With the norm, the tensor for the sum is None in some calls.
        same_types=problem.weight is None,
        rows=rows,
        width=width // config.unit,
        x_stride=units["x"],
        q_stride=units["q"],
        residual_stride=units.get("residual"),
        smooth_stride=units.get("smooth"),
        experts=None if table is None else len(table),
        rows_ahead=prefetch_distance_rows(backend, row_bytes) if prefetch else None,
        launch_dependents=int(rows * width <= _SHORT_ELEMENTS),
        UNIT=config.unit,
        TOP_K=1 if problem.topk_ids is None else problem.topk_ids.shape[-1],
        FORMAT=("native_" if native else "") + str(problem.dtype).removeprefix("torch."),
        LIMIT=LIMITS[problem.dtype],
        TRUNCATE=truncate,
        ROWS=config.rows,
        HELD=config.held,
        STEP=config.step,
        PDL=has_dependent_launch(backend),
        num_warps=config.num_warps,
        **options,
    )
    new_scale = allocator(q_shape[:-1], torch.float32, backend.device)
    return PreparedQuantiser(launch, allocator(q_shape, problem.dtype, backend.device), new_scale)
