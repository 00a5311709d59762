"""`smooth_and_quantize`: replaces the linear layers that can be replaced, and checks the result."""

from __future__ import annotations

import contextlib
import logging
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import nn

from .._compat import copy_attributes
from ._batches import check_arguments, evaluating, run_batch
from ._calibration import Calibration
from ._candidates import OP, excluded_modules, is_linear, output_heads, reasons_to_leave, weight_of
from ._outputs import Outputs
from ._report import ConversionReport
from ._selection import Layers, Trial, select
from ._smoothing import choose_smoothing
from ._w8a8 import W8A8Linear, share_input

# W8A8 changes the outputs of the trained models that were tried by 1% to 9%.
_DEFAULT_MAX_ERROR = 0.1
# PyTorch's fused encoder would read the weights without calling the layers. These turn it off.
_FUSED_ENCODER_SWITCHES = {
    nn.TransformerEncoderLayer: ("activation_relu_or_gelu", 0),
    nn.TransformerEncoder: ("use_nested_tensor", False),
}
_log = logging.getLogger("triton_grf_kernels")


def _over(max_error: float) -> str:
    return f"over {100 * max_error:g}% (a higher max_error allows more)"


class _Conversion:
    """A model, a replacement for some of its layers, and why the others have none."""

    def __init__(self, model: nn.Module, exclude: Iterable[str | nn.Module]) -> None:
        # If the model is itself one layer, its replacement takes its place here.
        self.model = model
        every = model.named_modules(remove_duplicate=False)
        self.places = [(name, layer) for name, layer in every if is_linear(layer)]
        self.left = reasons_to_leave(model, excluded_modules(model, exclude))
        self.replacements: dict[nn.Module, W8A8Linear] = {}
        self.errors: dict[nn.Module, float] = {}
        self.smoothed: set[nn.Module] = set()
        self.lost_accuracy = False
        self._groups: list[list[nn.Module]] = []
        self._switches = [
            (module, name, getattr(module, name), off)
            for module in model.modules()
            for kind, (name, off) in _FUSED_ENCODER_SWITCHES.items()
            if isinstance(module, kind)
        ]

    def watcher(self) -> Calibration:
        places = (place for place in self.places if place[1] not in self.left)
        return Calibration({layer: name.rpartition(".")[0] for name, layer in places})

    def calibrate(self, seen: Calibration, batches: Sequence[Any], quantize_head: bool) -> None:
        with seen.watching(list(self.left)):
            for batch in batches:
                run_batch(self.model, batch)
        if seen.last_to_run is None:
            raise ValueError(
                f"{OP}: no batch reached an nn.Linear or Conv1D; give at least one batch, and a "
                "model that is not quantised yet"
            )
        heads = set() if quantize_head else output_heads(self.model, seen.last_to_run)
        for name, layer in self.places:
            if layer in heads:
                self.left.setdefault(layer, "it is the output head")
            elif layer in seen.read_elsewhere:
                self.left[layer] = "other code reads its weight"
            elif layer not in seen.inputs:
                self.left.setdefault(layer, "no batch reached it")
            elif not seen.inputs[layer].peak.isfinite().all():
                raise ValueError(f"{OP}: layer {name!r} got NaN or infinity; check the batches")

    def quantise(self, seen: Calibration, alpha: float | None, max_error: float) -> None:
        self._groups = seen.groups([layer for layer in seen.inputs if layer not in self.left])
        for group in self._groups:
            inputs, weights = seen.inputs[group[0]], [weight_of(layer) for layer in group]
            smoothing = choose_smoothing(inputs.peak, inputs.sample(), weights, alpha)
            for layer, weight, error in zip(group, weights, smoothing.errors, strict=True):
                if error > max_error:
                    self.left[layer] = f"its own error would be {_over(max_error)}"
                    self.lost_accuracy = True
                    continue
                new = self.replacements[layer] = W8A8Linear(weight, layer.bias, smoothing.factors)
                copy_attributes(layer, new)
                new.eval()
                self.errors[layer] = error
                if smoothing.is_used:
                    self.smoothed.add(layer)

    def put_in(self, layers: Iterable[nn.Module]) -> None:
        """Give the model these layers' replacements, and every other layer as it was."""
        chosen = {layer: self.replacements[layer] for layer in layers}
        for name, layer in self.places:
            if layer in self.replacements and name:
                self.model.set_submodule(name, chosen.get(layer, layer))
            elif layer in self.replacements:
                self.model = chosen.get(layer, layer)
        for group in self._groups:
            share_input([chosen[layer] for layer in group if layer in chosen])
        for module, name, before, off in self._switches:
            has_new = any(isinstance(each, W8A8Linear) for each in module.modules())
            setattr(module, name, off if has_new else before)

    def _leave_layers_held_elsewhere(self, run: Callable[[Layers], Trial]) -> None:
        """Leave those that still run once they are replaced, as from a plain list."""

        def leave(layer: nn.Module, _: Any) -> None:
            self.left[layer] = "the model calls it through a reference that is no submodule"

        with contextlib.ExitStack() as stack:
            for layer in self.replacements:
                stack.enter_context(layer.register_forward_pre_hook(leave))
            run(list(self.replacements))

    def _kinds(self) -> list[Layers]:
        """The layers that may be replaced, by the last part of their names."""
        names, kinds = {layer: name for name, layer in self.places}, defaultdict(list)
        for layer in self.replacements:
            if layer not in self.left:
                kinds[names[layer].rpartition(".")[2]].append(layer)
        return list(kinds.values())

    def keep_what_passes(
        self, seen: Calibration, batches: Sequence[Any], max_error: float
    ) -> float | None:
        """Put in the replacements that keep the model working, and return its error."""
        last = [seen.last_to_run, self.replacements.get(seen.last_to_run)]
        outputs = Outputs(self.model, batches, [layer for layer in last if layer is not None])
        # A model that keeps state differs from itself, which is no replacement's fault.
        errors: dict[frozenset[nn.Module], float | None] = {frozenset(): outputs.error(self.model)}
        own_error = errors[frozenset()] or 0

        def run(layers: Layers) -> Trial:
            if (key := frozenset(layers)) not in errors:
                self.put_in(layers)
                try:
                    errors[key] = outputs.error(self.model)
                except torch.OutOfMemoryError:
                    raise
                except Exception as failure:
                    return Trial(math.inf, f"the model raises {failure!r}")
            error = errors[key] or 0
            return Trial(error - own_error if error > own_error else 0)

        self._leave_layers_held_elsewhere(run)
        kept, refused = select(self._kinds(), run, max_error)
        for layer, trial in refused.items():
            reason = trial.failure or f"the output's error would be {_over(max_error)}"
            self.left[layer], self.lost_accuracy = f"with it converted, {reason}", True
        self.put_in(kept)
        return errors[frozenset(kept)]

    def report(self, error: float | None) -> ConversionReport:
        converted = [(name, layer) for name, layer in self.places if layer not in self.left]
        return ConversionReport(
            converted={name: self.errors[layer] for name, layer in converted},
            smoothed=tuple(name for name, layer in converted if layer in self.smoothed),
            left={name: self.left[layer] for name, layer in self.places if layer in self.left},
            error=error,
        )


def smooth_and_quantize(
    model: nn.Module,
    calibration_batches: Iterable[Any],
    alpha: float | None = 0.5,
    *,
    exclude: Iterable[str | nn.Module] = (),
    quantize_head: bool = False,
    max_error: float = _DEFAULT_MAX_ERROR,
) -> nn.Module:
    """Replace the model's linear layers with `W8A8Linear` ones, in place, and return it.

    A batch is the model's one argument, a tuple or list of them, or a mapping of keywords. `alpha`
    is the share of an outlier channel's range that moves into the weights; None moves none.
    `exclude` holds modules, their names, or patterns for the ends of names.

    A layer stays as it is if a replacement would change its meaning, or would take its own relative
    error on the batches, or that of the model's output, past `max_error`. The output head stays
    too, unless `quantize_head` is set. The model's `w8a8_report` says which stayed, and why.
    """
    check_arguments(OP, model, "calibration_batches", calibration_batches)
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= float(alpha) <= 1):
        raise ValueError(f"{OP}: alpha must be from 0 to 1, or None, not {alpha!r}")
    if not (isinstance(max_error, Real) and float(max_error) > 0):
        raise ValueError(f"{OP}: max_error must be above 0, or math.inf, not {max_error!r}")
    conversion, batches = (
        _Conversion(model, () if exclude is None else exclude),
        list(calibration_batches),
    )
    with contextlib.ExitStack() as stack:
        # A module may write to a layer's weight when its mode changes.
        with conversion.watcher() as seen:
            stack.enter_context(evaluating(model))
        conversion.calibrate(seen, batches, quantize_head)
        conversion.quantise(seen, alpha, max_error)
        try:
            error = conversion.keep_what_passes(seen, batches, max_error)
        except BaseException:
            conversion.put_in(())
            raise
    for layer, new in conversion.replacements.items():
        new.training = layer.training
    report = conversion.model.w8a8_report = conversion.report(error)
    _log.info("%s", report)
    is_doubtful = error is None or error > _DEFAULT_MAX_ERROR
    if conversion.lost_accuracy or not report.converted or is_doubtful:
        warnings.warn(f"{OP}: {report}", stacklevel=2)
    return conversion.model
