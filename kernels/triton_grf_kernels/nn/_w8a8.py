"""Linear layers with int8 weights and activations, by the SmoothQuant method."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from .._compat import is_any_autocast_enabled
from .._library import autocast
from .._matmul.op import matmul
from .._smoothquant.op import smoothquant

_OP = "smooth_and_quantize"
# A channel that was zero during calibration must not get an unbounded factor.
_SMALLEST_PEAK = 1e-5


class W8A8Linear(nn.Module):
    """`F.linear` for inference, from a float `weight[out, in]` that `smoothing[in]` multiplies.

    The input is divided by `smoothing` and quantised by rows on each call.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, smoothing: Tensor) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        codes, weight_scale = smoothquant(weight.detach().contiguous(), smoothing)
        self.register_buffer("weight", codes)
        self.register_buffer("weight_scale", weight_scale)
        self.register_buffer("smooth_scale", smoothing.float().reciprocal())
        self.register_buffer("bias", None if bias is None else bias.detach())

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == 0 or input.shape[-1] != self.in_features:
            raise ValueError(
                f"W8A8Linear: the input must be [..., {self.in_features}], not {tuple(input.shape)}"
            )
        if is_any_autocast_enabled():
            input = autocast(input)
        rows = input.reshape(-1, self.in_features).contiguous()
        codes, scale = smoothquant(rows, self.smooth_scale)
        scales = {"a_scale": scale, "b_scale": self.weight_scale}
        result = matmul(codes, self.weight.T, bias=self.bias, out_dtype=input.dtype, **scales)
        return result.view(*input.shape[:-1], self.out_features)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> W8A8Linear:
        """Move the scales with the module, but keep them float32 under `.half()` and the like."""
        scales = {name: getattr(self, name) for name in ("weight_scale", "smooth_scale")}
        super()._apply(fn, recurse)
        for name, scale in scales.items():
            if getattr(self, name).dtype != scale.dtype:
                setattr(self, name, scale.to(self.weight.device))
        return self

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """Refuse float weights, which a copy would truncate to integers, nearly all to zero."""
        weight = state.get(f"{prefix}weight")
        if isinstance(weight, Tensor) and weight.dtype != torch.int8:
            raise TypeError(
                f"W8A8Linear: {prefix}weight is {weight.dtype}, not int8; load float weights "
                f"before calling {_OP}"
            )
        super()._load_from_state_dict(state, prefix, *others)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}"


def _weight_of(module: nn.Module) -> Tensor | None:
    """A linear layer's weight as [out, in]. Transformers' `Conv1D` stores its transpose."""
    if type(module) is nn.Linear:
        return module.weight
    return module.weight.T if type(module).__name__ == "Conv1D" and hasattr(module, "nf") else None


def _input_peaks(model: nn.Module, batches: Iterable[Any]) -> dict[nn.Module, Tensor]:
    """The largest magnitude in each input channel of each linear layer that the batches reach."""
    peaks: dict[nn.Module, Tensor] = {}

    def observe(layer: nn.Module, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
        (x,) = (*args, *kwargs.values())
        if x.numel():
            peak = x.reshape(-1, x.shape[-1]).abs().amax(0).float()
            peaks[layer] = peak.maximum(peaks.get(layer, peak))

    modes = {module: module.training for module in model.modules()}
    users = Counter(id(each) for module in modes for each in module.parameters(recurse=False))
    layers = [m for m in modes if _weight_of(m) is not None and users[id(m.weight)] == 1]
    hooks = [layer.register_forward_pre_hook(observe, with_kwargs=True) for layer in layers]
    try:
        model.eval()
        for batch in batches:
            if isinstance(batch, Mapping):
                model(**batch)
            else:
                model(*batch if isinstance(batch, tuple | list) else (batch,))
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    return peaks


def _quantised(layer: nn.Module, input_peak: Tensor, alpha: float | None) -> W8A8Linear:
    weight: Any = _weight_of(layer)
    smoothing = torch.ones_like(input_peak)
    if alpha is not None:
        weight_peak = weight.abs().amax(0).float().clamp(min=_SMALLEST_PEAK)
        smoothing = input_peak.clamp(min=_SMALLEST_PEAK) ** alpha / weight_peak ** (1 - alpha)
    return W8A8Linear(weight, layer.bias, smoothing).train(layer.training)


@torch.no_grad()
def smooth_and_quantize(
    model: nn.Module, calibration_batches: Iterable[Any], alpha: float | None = 0.5
) -> nn.Module:
    """Replace the model's linear layers with `W8A8Linear` ones, in place, and return it.

    A batch is the model's one argument, a tuple or list of them, or a mapping of keywords. `alpha`
    is the share of the activations' range that moves into the weights; None moves none. A layer
    stays as it is if no batch reaches it or if its weight is tied to another module's.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"{_OP}: model must be an nn.Module, not {type(model).__name__}")
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= float(alpha) <= 1):
        raise ValueError(f"{_OP}: alpha must be from 0 to 1, or None, not {alpha!r}")
    if isinstance(calibration_batches, Tensor | Mapping):
        raise TypeError(f"{_OP}: calibration_batches is one batch; put it in a list")
    peaks = _input_peaks(model, calibration_batches)
    if not peaks:
        raise ValueError(
            f"{_OP}: no batch reached an nn.Linear or Conv1D with a weight of its own; give at "
            "least one batch, and a model that is not quantised yet"
        )
    places = [pair for pair in model.named_modules(remove_duplicate=False) if pair[1] in peaks]
    for name, layer in places:
        if not peaks[layer].isfinite().all():
            raise ValueError(f"{_OP}: layer {name!r} got NaN or infinity; check the batches")
    layers = {layer: _quantised(layer, peak, alpha) for layer, peak in peaks.items()}
    if model in layers:
        return layers[model]
    for name, layer in places:
        model.set_submodule(name, layers[layer])
    # PyTorch's fused encoder would read the weights without calling the layers.
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0
        elif isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False
    return model
