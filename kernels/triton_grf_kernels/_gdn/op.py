"""`gdn_split`: its checks, its launch, and the inverse op that is its gradient."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch
import triton

from .._backend import Backend
from .._checks import check_choice, check_dtype, check_same_device, check_shape
from .._launch import Launch
from .._layouts import Allocator, allocator, cached_by_layout, row_stride
from .._library import define_op
from . import reference
from .device.split import split_projections
from .reference import Heads
from .tiles import TILES

_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_WIDEST_ACCESS_BYTES = 16
_MOST_GATES_PER_PROGRAM = 128
_HEADS_SCHEMA = "int num_k_heads, int num_v_heads, int head_k_dim, int head_v_dim, str layout"

_Shapes = tuple[tuple[int, ...], ...]


def _check_heads(op: str, heads: Heads) -> None:
    check_choice(op, "layout", heads.layout, ("contiguous", "interleaved"))
    for name, size in zip(Heads._fields, heads[:4], strict=False):
        if not isinstance(size, int) or size < 1:
            raise ValueError(f"{op}: {name} must be a positive integer, not {size!r}")
    if heads.num_v_heads % heads.num_k_heads:
        raise ValueError(
            f"{op}: num_v_heads ({heads.num_v_heads}) must be a multiple of num_k_heads "
            f"({heads.num_k_heads})"
        )


def _packed_shapes(leading: Sequence[int], heads: Heads) -> _Shapes:
    return (*leading, sum(heads.widths)), (*leading, 2 * heads.num_v_heads)


def _part_shapes(leading: Sequence[int], heads: Heads) -> _Shapes:
    gates = (*leading, heads.num_v_heads)
    return (*leading, sum(heads.widths[:3])), (*gates, heads.head_v_dim), gates, gates


def _check_split(qkvz: torch.Tensor, ba: torch.Tensor, heads: Heads) -> _Shapes:
    """Check the arguments of `gdn_split` and return its outputs' shapes."""
    op = "gdn_split"
    _check_heads(op, heads)
    check_same_device(op, qkvz=qkvz, ba=ba)
    shapes = _packed_shapes(qkvz.shape[:-1], heads)
    for name, tensor, shape in zip(("qkvz", "ba"), (qkvz, ba), shapes, strict=True):
        check_dtype(op, name, tensor.dtype, _DTYPES)
        check_shape(op, name, tensor, shape)
    return _part_shapes(qkvz.shape[:-1], heads)


def _launch(
    backend: Backend, qkvz: torch.Tensor, ba: torch.Tensor, heads: Heads, *, merge: bool
) -> Launch | None:
    """The launch, or None where the PyTorch reference is used."""
    if backend.name == "reference" or qkvz.numel() == 0:
        return None
    key, _, value, _ = (width // heads.groups for width in heads.widths)
    unit = math.gcd(key, value, _WIDEST_ACCESS_BYTES // qkvz.element_size())
    tile = TILES[backend.name]
    gate_tile = min(triton.next_power_of_2(ba.shape[-1]), _MOST_GATES_PER_PROGRAM)
    tiles = triton.cdiv(qkvz.shape[-1], tile.units * unit) + triton.cdiv(ba.shape[-1], gate_tile)
    return Launch(
        split_projections,
        backend,
        (math.prod(qkvz.shape[:-1]) * tiles,),
        qkvz_row_stride=row_stride(qkvz),
        qkvz_column_stride=qkvz.stride(-1),
        ba_row_stride=row_stride(ba),
        ba_column_stride=ba.stride(-1),
        GROUPS=heads.groups,
        KEY=key // unit,
        VALUE=value // unit,
        GATES=heads.num_v_heads // heads.groups,
        UNIT=unit,
        TILE=tile.units,
        GATE_TILE=gate_tile,
        MERGE=merge,
        num_warps=tile.num_warps,
    )


class _PreparedSplit(NamedTuple):
    allocators: list[Allocator]
    launch: Launch | None
    # The leading dimensions have no single stride.
    needs_copy: bool


@cached_by_layout
def _prepare_split(
    backend: Backend, qkvz: torch.Tensor, ba: torch.Tensor, heads: Any
) -> _PreparedSplit:
    heads = Heads(*heads)
    parts = zip((qkvz, qkvz, ba, ba), _check_split(qkvz, ba, heads), strict=True)
    allocators = [allocator(shape, source.dtype, source.device) for source, shape in parts]
    needs_copy = row_stride(qkvz) is None or row_stride(ba) is None
    return _PreparedSplit(allocators, _launch(backend, qkvz, ba, heads, merge=False), needs_copy)


def _run_split(qkvz: torch.Tensor, ba: torch.Tensor, *heads: Any) -> tuple[torch.Tensor, ...]:
    allocators, launch, needs_copy = _prepare_split(qkvz, ba, heads)
    if launch is None:
        return reference.split(qkvz, ba, Heads(*heads))
    if needs_copy:
        return _run_split(qkvz.contiguous(), ba.contiguous(), *heads)
    parts = tuple([allocate() for allocate in allocators])
    launch(qkvz, ba, *parts)
    return parts


def _fake_split(qkvz: torch.Tensor, ba: torch.Tensor, *heads: Any) -> tuple[torch.Tensor, ...]:
    qkv, z, b, a = _check_split(qkvz, ba, Heads(*heads))
    return qkvz.new_empty(qkv), qkvz.new_empty(z), ba.new_empty(b), ba.new_empty(a)


def _allocate_packed(*arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """Check the arguments of `gdn_merge` and allocate its outputs."""
    op = "gdn_merge"
    qkv, z, b, a = arguments[:4]
    heads = Heads(*arguments[4:])
    _check_heads(op, heads)
    parts = {"qkv": qkv, "z": z, "b": b, "a": a}
    check_same_device(op, **parts)
    shapes = _part_shapes(qkv.shape[:-1], heads)
    dtypes = _DTYPES, (qkv.dtype,), _DTYPES, (b.dtype,)
    for (name, part), shape, allowed in zip(parts.items(), shapes, dtypes, strict=True):
        check_dtype(op, name, part.dtype, allowed)
        check_shape(op, name, part, shape)
    qkvz_shape, ba_shape = _packed_shapes(qkv.shape[:-1], heads)
    return qkv.new_empty(qkvz_shape), b.new_empty(ba_shape)


_merge_launch = cached_by_layout(functools.partial(_launch, merge=True))


def _run_merge(*arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
    qkvz, ba = _allocate_packed(*arguments)
    (qkv, z, b, a), heads = arguments[:4], Heads(*arguments[4:])
    launch = _merge_launch(qkvz, ba, heads)
    if launch is None:
        return reference.merge(qkv, z, b, a, heads)
    launch(qkvz, ba, qkv.contiguous(), z.contiguous(), b.contiguous(), a.contiguous())
    return qkvz, ba


def _keep_heads(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.heads = inputs[-len(Heads._fields) :]


_NO_HEAD_GRADIENTS = (None,) * len(Heads._fields)

# Each op permutes its inputs, so each is the other's gradient.
_split = define_op(
    f"gdn_split(Tensor qkvz, Tensor ba, {_HEADS_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
    _run_split,
    _fake_split,
    backward=lambda ctx, *gradients: (*_merge(*gradients, *ctx.heads), *_NO_HEAD_GRADIENTS),
    setup_context=_keep_heads,
)
_merge: Any = define_op(
    f"gdn_merge(Tensor qkv, Tensor z, Tensor b, Tensor a, {_HEADS_SCHEMA}) -> (Tensor, Tensor)",
    _run_merge,
    _allocate_packed,
    backward=lambda ctx, *gradients: (*_split(*gradients, *ctx.heads), *_NO_HEAD_GRADIENTS),
    setup_context=_keep_heads,
)


def gdn_split(
    qkvz: torch.Tensor,
    ba: torch.Tensor,
    *,
    num_k_heads: int,
    num_v_heads: int,
    head_k_dim: int,
    head_v_dim: int,
    layout: Literal["contiguous", "interleaved"],
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """Copy Gated DeltaNet's projections, bit for bit, into `(qkv, z, b, a)` with one launch.

    With Hk key heads of size Dk and Hv value heads of size Dv, `qkvz` is
    `[..., 2*Hk*Dk + 2*Hv*Dv]` and `ba` is `[..., 2*Hv]`. A "contiguous" row is `[q | k | v | z]`
    and `[b | a]`; an "interleaved" row repeats that once for each key head. The outputs are new
    and contiguous: `qkv[..., 2*Hk*Dk + Hv*Dv]`, `z[..., Hv, Dv]`, `b[..., Hv]` and `a[..., Hv]`.
    """
    return _split(qkvz, ba, num_k_heads, num_v_heads, head_k_dim, head_v_dim, layout)
