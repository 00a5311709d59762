"""Compares a model's outputs with those that it gave before it was changed."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._batches import floats_in, run_batch

_MOST_BATCHES = 4
_MOST_ELEMENTS, _FEWEST_SAMPLED_COLUMNS = 2**20, 1024
# A value is a mask, and no result, if it is below this and below that many times -|the largest|.
_HIGHEST_MASK, _MASK_RATIO = -1000.0, 30
# A shorter last dimension may hold a few values of different kinds, whose mean says nothing.
_FEWEST_CENTRED_COLUMNS = 16
# Differences within a row count as at least this share of the values, and as so many roundings.
_SMALLEST_SPREAD, _FEWEST_SPREAD_ROUNDINGS = 0.01, 16


class _Sample(NamedTuple):
    shape: torch.Size
    rows: Tensor
    eps: float

    @classmethod
    def of(cls, output: Tensor) -> _Sample:
        if output.is_nested:
            output = torch.cat([each.flatten() for each in output.unbind()])
        rows = torch.atleast_2d(output.to_dense()).flatten(0, -2)
        columns = max(_FEWEST_SAMPLED_COLUMNS, _MOST_ELEMENTS // max(len(rows), 1))
        rows = rows[:, :: rows.shape[1] // columns | 1]
        rows = rows[:: rows.numel() // _MOST_ELEMENTS | 1].to("cpu", torch.float64, copy=True)
        return cls(output.shape, rows, torch.finfo(output.dtype).eps)


def _squares(old: Tensor, new: Tensor, eps: float) -> Tensor:
    """The sums of squares of the errors and of the values: as they are, and less each row's mean.

    Logits may share a large offset, beside which any error in their differences looks small.
    """
    counted = old.isfinite()
    if counted.any():
        counted &= old > min(_HIGHEST_MASK, -_MASK_RATIO * old[counted].max().abs().item())
    plain = centred = torch.stack([new - old, old]).where(counted, 0)
    if old.shape[1] >= _FEWEST_CENTRED_COLUMNS:
        means = plain.sum(2, keepdim=True) / counted.sum(1, keepdim=True)
        centred = (plain - means).where(counted, 0)
    squares = torch.stack([plain, centred], 1).square().sum((2, 3))
    spread = max(_SMALLEST_SPREAD, _FEWEST_SPREAD_ROUNDINGS * eps)
    squares[1, 1].clamp_(min=spread**2 * squares[1, 0])
    return squares


class Outputs:
    """Samples of the model's outputs on a few of the batches.

    `last` holds the last linear layer to run, and its replacement. Their first result stands in
    for outputs that cannot be compared, such as labels or a varying number of boxes.
    """

    def __init__(self, model: nn.Module, batches: Sequence[Any], last: Sequence[nn.Module]) -> None:
        self._batches, self._last = batches[:: math.ceil(len(batches) / _MOST_BATCHES)], last
        devices = {each.device for each in model.parameters()}
        self._gpus = [device for device in devices if device.type in ("xpu", "cuda")]
        floats = floats_in(list(model.parameters()))
        self._eps = max((torch.finfo(each.dtype).eps for each in floats), default=0)
        self._before = self._of(model)

    def _of(self, model: nn.Module) -> tuple[list[list[_Sample]], list[list[_Sample]]]:
        """The samples of each batch's outputs, and those of its last layer."""
        outputs: list[list[_Sample]] = []
        inner: list[list[_Sample]] = []

        def note(layer: nn.Module, inputs: Any, result: Any) -> None:
            inner[-1] = inner[-1] or list(map(_Sample.of, floats_in(result)))

        with contextlib.ExitStack() as stack:
            for layer in self._last:
                stack.enter_context(layer.register_forward_hook(note))
            # Every run draws the same random numbers.
            kind = self._gpus[0].type if self._gpus else "cpu"
            stack.enter_context(torch.random.fork_rng(self._gpus, device_type=kind))
            for batch in self._batches:
                inner.append([])
                outputs.append(list(map(_Sample.of, floats_in(run_batch(model, batch)))))
        return outputs, inner

    def _errors(self, batches: Iterable[tuple[list[_Sample], list[_Sample]]]) -> list[float]:
        squares: dict[int, Any] = defaultdict(int)
        for before, after in batches:
            for at, (old, new) in enumerate(zip(before, after, strict=False)):
                if old.shape == new.shape:
                    squares[at] += _squares(old.rows, new.rows, max(old.eps, self._eps))
        ratios = [(wrong / size)[size > 0] for wrong, size in squares.values()]
        return [e for each in ratios for e in each.nan_to_num(math.inf, math.inf).sqrt().tolist()]

    def error(self, model: nn.Module) -> float | None:
        """The largest relative error of any one output, or None if nothing can be compared."""
        for before, after in zip(self._before, self._of(model), strict=True):
            if errors := self._errors(zip(before, after, strict=True)):
                return max(errors)
        return None
