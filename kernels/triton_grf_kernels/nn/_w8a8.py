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
from .._w8a8.op import LinearWithGradient, forget_results, linear, traced_linear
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


class W8A8Linear(nn.Module):
    """`F.linear` with a frozen `weight[out, in]`, which `smoothing[in]` multiplies.

    The input is divided by `smoothing` and quantised by rows on each call.
    """

    # Layers that are given this one's input after it. Its call computes their results too.
    _followers: tuple[W8A8Linear, ...] = ()
    # Layers share the quantised input only while their factors are equal.
    _smoothing_hash: int | None = None

    def __init__(self, weight: Tensor, bias: Tensor | None, smoothing: Tensor) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self._buffers["weight"], weight_scale = smoothquant(weight.detach().contiguous(), smoothing)
        self.register_buffer("weight_scale", weight_scale)
        self.register_buffer("smooth_scale", smoothing.detach().float().reciprocal())
        self.register_buffer("bias", None if bias is None else bias.detach())
        self._hash_smoothing()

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
        for layer in self._followers:
            theirs, their_codes = layer._buffers, layer._codes()
            if layer._smoothing_hash == self._smoothing_hash and their_codes.device == codes.device:
                operands += [their_codes, theirs["weight_scale"], theirs["bias"]]
        dtype = autocast_dtype(input) if is_any_autocast_enabled() else None
        return (traced_linear if is_dynamo_compiling() else linear)(input, dtype, *operands)

    def _hash_smoothing(self) -> None:
        factors = self.smooth_scale
        self._smoothing_hash = None if factors.is_meta else hash(tuple(factors.tolist()))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> W8A8Linear:
        """Move the scales with the module, but keep them float32 under `.half()` and the like."""
        forget_results()
        scales = {name: getattr(self, name) for name in ("weight_scale", "smooth_scale")}
        super()._apply(fn, recurse)
        for name, scale in scales.items():
            if getattr(self, name).dtype != scale.dtype:
                setattr(self, name, scale.to(self.weight.device))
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
        self._hash_smoothing()

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def share_input(layers: Sequence[W8A8Linear]) -> None:
    """Let layers that are called on one tensor, in this order, quantise it once."""
    for at, layer in enumerate(layers):
        layer._followers = () if at % MOST_LAYERS else tuple(layers[at + 1 : at + MOST_LAYERS])
