"""A linear layer with int8 weights and activations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from .._compat import is_any_autocast_enabled, is_in_forward_mode
from .._library import autocast, autocast_dtype
from .._smoothquant.op import smoothquant
from .._w8a8.op import LinearWithGradient, forget_results, linear, traced_linear, version_of
from .._w8a8.problem import MOST_LAYERS


class _Codes(Tensor):
    """A layer's int8 codes, which refuse to pass for its floating-point weight."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        if isinstance(result, Tensor) and result.is_floating_point():
            # Python would turn an operator's TypeError into its own, with no hint.
            raise RuntimeError(
                "W8A8Linear: `weight` holds int8 codes, not the layer's weights; call "
                "`dequantized_weight()`, or name the layer in smooth_and_quantize's `exclude`"
            )
        return result


class _Sharing:
    """Whether the layers of one input have equal factors. Dynamo guards on `is_equal` alone."""

    def __init__(self, count: int) -> None:
        self._hashes: list[int | None] = [None] * count
        self.is_equal = True

    def note(self, place: int, factors: Tensor) -> None:
        self._hashes[place] = None if factors.is_meta else hash(tuple(factors.tolist()))
        self.is_equal = len(set(self._hashes)) == 1


class W8A8Linear(nn.Module):
    """`F.linear` with a frozen `weight[out, in]`, which `smoothing[in]` multiplies.

    The input is divided by `smoothing` and quantised by rows on each call.
    """

    # Layers that are given this one's input after it. Its call computes their results too.
    _followers: tuple[W8A8Linear, ...] = ()
    # Layers share the quantised input only while their factors are equal.
    _sharing: _Sharing | None = None
    _place = 0
    _noted_version: int | None = None

    def __init__(self, weight: Tensor, bias: Tensor | None, smoothing: Tensor) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self._buffers["weight"], weight_scale = smoothquant(weight.detach().contiguous(), smoothing)
        self.register_buffer("weight_scale", weight_scale)
        self.register_buffer("smooth_scale", smoothing.detach().float().reciprocal())
        self.register_buffer("bias", None if bias is None else bias.detach())

    @property
    def weight(self) -> Tensor:
        """The int8 codes. Making floats of them raises `RuntimeError`."""
        codes = self._buffers["weight"]
        return codes.as_subclass(_Codes) if type(codes) is Tensor else codes

    def dequantized_weight(self) -> Tensor:
        """The float32 `[out, in]` weight that the codes stand for."""
        return self._codes() * self.weight_scale[:, None] * self.smooth_scale

    def _codes(self) -> Tensor:
        buffers = self._buffers
        if type(buffers["weight"]) is _Codes:
            # Tools that swap a module's tensors put back what they read from the attribute.
            buffers["weight"] = buffers["weight"].as_subclass(Tensor)
        return buffers["weight"]

    def forward(self, input: Tensor) -> Tensor:
        own, codes = self._buffers, self._codes()
        operands = [own["smooth_scale"], codes, own["weight_scale"], own["bias"]]
        if (input.requires_grad and torch.is_grad_enabled()) or is_in_forward_mode():
            return LinearWithGradient.apply(autocast(input), *operands)
        if self._followers and self._has_equal_factors():
            for layer in self._followers:
                theirs, their_codes = layer._buffers, layer._codes()
                if their_codes.device == codes.device:
                    operands += [their_codes, theirs["weight_scale"], theirs["bias"]]
        dtype = autocast_dtype(input) if is_any_autocast_enabled() else None
        return (traced_linear if is_dynamo_compiling() else linear)(input, dtype, *operands)

    def _note_factors(self) -> None:
        if self._sharing is not None:
            self._sharing.note(self._place, self.smooth_scale)
            self._noted_version = version_of(self.smooth_scale)

    def _has_equal_factors(self) -> bool:
        if not is_dynamo_compiling():
            for layer in (self, *self._followers):
                if version_of(layer._buffers["smooth_scale"]) != layer._noted_version:
                    layer._note_factors()
        return self._sharing is not None and self._sharing.is_equal

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> W8A8Linear:
        """Move the scales with the module, but keep them float32 under `.half()` and the like."""
        forget_results()
        scales = {name: getattr(self, name) for name in ("weight_scale", "smooth_scale")}
        super()._apply(fn, recurse)
        for name, scale in scales.items():
            if getattr(self, name).dtype != scale.dtype:
                setattr(self, name, scale.to(self.weight.device))
        self._note_factors()
        return self

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self._codes()
        super()._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Refuse float weights, which a copy would truncate to integers, nearly all to zero."""
        weight = state.get(f"{prefix}weight")
        if isinstance(weight, Tensor) and weight.dtype != torch.int8:
            raise TypeError(
                f"W8A8Linear: {prefix}weight is {weight.dtype}, not int8; load float weights "
                "before calling smooth_and_quantize, or name this layer in its `exclude`"
            )
        forget_results()
        super()._load_from_state_dict(state, prefix, *others)
        self._note_factors()

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def share_input(layers: Sequence[W8A8Linear]) -> None:
    """Let layers that are called on one tensor, in this order, quantise it once."""
    for start in range(0, len(layers), MOST_LAYERS):
        group = layers[start : start + MOST_LAYERS]
        sharing = _Sharing(len(group))
        for at, layer in enumerate(group):
            layer._sharing, layer._place = sharing, at
            layer._followers = () if at else tuple(group[1:])
            layer._note_factors()
