"""The op of int8 layers, its gradient, and the hand-over of results between layers of one input."""

from __future__ import annotations

import functools
import weakref
from typing import Any

import torch
from torch import Tensor

from .._compat import current_stream_id, is_intercepted
from .._library import define_composite, define_op, is_plain
from .launches import run_layers
from .problem import MOST_LAYERS, OP, checked_layers

_FIRST = "Tensor smooth_scale, Tensor weight0, Tensor scale0, Tensor? bias0"
_OPERANDS = _FIRST + "".join(
    f", Tensor? weight{at}=None, Tensor? scale{at}=None, Tensor? bias{at}=None"
    for at in range(1, MOST_LAYERS)
)
# By an input's identity: a weak reference to it, its state, and the results that were computed
# ahead. Those are listed with their weights and their buffers' versions, by the weight's identity.
_ahead: dict[int, tuple[Any, tuple[Any, ...], dict[int, tuple[Tensor, Tensor, Any]]]] = {}


def _fake(x: Tensor, *operands: Any) -> list[Tensor]:
    layers = checked_layers(x, *operands)
    return [x.new_empty((*x.shape[:-1], layer.weight.shape[0])) for layer in layers]


# Inductor's C++ wrapper of torch 2.13 crashes on a list of one tensor, so one layer has its own op.
_one_layer = define_op(
    f"{OP}(Tensor x, {_FIRST}) -> Tensor",
    lambda *arguments: run_layers(*arguments)[0],
    lambda *arguments: _fake(*arguments)[0],
    is_hot=True,
)
_several_layers = define_op(
    f"{OP}s(Tensor x, {_OPERANDS}) -> Tensor[]", run_layers, _fake, is_hot=True
)


def _by_ops(x: Tensor, *operands: Any) -> list[Tensor]:
    return _several_layers(x, *operands) if len(operands) > 4 else [_one_layer(x, *operands)]


def version_of(tensor: Tensor | None) -> int | None:
    """What each write in place changes. Tensors of `inference_mode` have none."""
    return None if tensor is None or tensor.is_inference() else tensor._version


def _versions(weight: Tensor, scale: Tensor, bias: Tensor | None = None) -> tuple[int | None, ...]:
    try:
        return weight._version, scale._version, None if bias is None else bias._version
    except RuntimeError:
        return version_of(weight), version_of(scale), version_of(bias)


def linear(x: Tensor, dtype: torch.dtype | None, *operands: Any) -> Tensor:
    """The first layer's result. Those of the others wait until they are asked for the same `x`."""
    key = id(x)
    entry = _ahead.get(key)
    if entry is not None and (found := entry[2].pop(id(operands[1]), None)) is not None:
        if not entry[2]:
            _ahead.pop(key, None)
        is_unchanged = found[2] == _versions(*operands[1:4])
        if is_unchanged and entry[1] == (x._version, dtype, current_stream_id(x)):
            return found[1]
    if len(operands) > 4 and x.is_inference():
        # Such a tensor has no version, so a write between two layers' calls would go unseen.
        operands = operands[:4]
    cast = x if dtype is None else x.to(dtype)
    results = (run_layers if is_plain(cast) and not is_intercepted() else _by_ops)(cast, *operands)
    if len(results) > 1:
        waiting = {}
        for at in range(4, len(operands), 3):
            theirs = operands[at : at + 3]
            waiting[id(theirs[0])] = theirs[0], results[at // 3], _versions(*theirs)
        watch = weakref.ref(x, functools.partial(_ahead.pop, key))
        _ahead[key] = watch, (x._version, dtype, current_stream_id(x)), waiting
    return results[0]


# Dynamo records this op as it is. `linear` then runs while AOTAutograd traces the graph, which so
# comes to hold one call for all the layers of an input.
traced_linear = define_composite(
    f"{OP}_and_followers(Tensor x, ScalarType? dtype, {_OPERANDS}) -> Tensor", linear
)


def forget_results() -> None:
    """Drop what was computed ahead. Call it when a layer's buffers change."""
    _ahead.clear()


class LinearWithGradient(torch.autograd.Function):
    """One layer. The input's gradient is that of the quantised weight, with no rounding of `x`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *operands: Any) -> Tensor:
        ctx.save_for_backward(*operands[:3])
        return _one_layer(x, *operands)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        smooth_scale, codes, scale = ctx.saved_tensors
        weight = (codes * scale[:, None] * smooth_scale).to(gradient.dtype)
        return gradient @ weight, None, None, None, None
