"""Compares a model's outputs with those that it gave before it was changed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ._batches import floats_in, run_batch

_MOST_BATCHES = 4
_MOST_ELEMENTS = 2**20
# A shorter last dimension may hold a few values of different kinds, whose mean says nothing.
_FEWEST_CENTRED_COLUMNS = 16


def _sample(output: Tensor) -> tuple[torch.Size, Tensor]:
    """Some values, in two rows: as they are, and less the means along the last dimension.

    Logits may share a large offset, beside which any error in their differences looks small.
    """
    at = torch.arange(0, output.numel(), output.numel() // _MOST_ELEMENTS | 1, device="cpu")
    values = output.flatten()[at].to("cpu", torch.float64)
    centred = values
    if output.dim() and output.shape[-1] >= _FEWEST_CENTRED_COLUMNS:
        means = output.nan_to_num(math.nan, math.nan, math.nan).nanmean(-1, dtype=torch.float32)
        centred = values - means.flatten().cpu()[at // output.shape[-1]]
    return output.shape, torch.stack([values, centred])


class Outputs:
    """Samples of the model's outputs on a few of the batches."""

    def __init__(self, model: nn.Module, batches: Sequence[Any]) -> None:
        self._batches = batches[:: math.ceil(len(batches) / _MOST_BATCHES)]
        devices = {each.device for each in model.parameters()}
        self._gpus = [device for device in devices if device.type in ("xpu", "cuda")]
        self._before = self._of(model)

    def _of(self, model: nn.Module) -> list[list[tuple[torch.Size, Tensor]]]:
        # Every run draws the same random numbers.
        kind = self._gpus[0].type if self._gpus else "cpu"
        with torch.random.fork_rng(self._gpus, device_type=kind):
            return [list(map(_sample, floats_in(run_batch(model, b)))) for b in self._batches]

    def error(self, model: nn.Module) -> float | None:
        """The largest relative error of any one output, or None if none can be compared."""
        squares: dict[int, Tensor] = defaultdict(lambda: torch.zeros(2, 2, device="cpu"))
        for before, after in zip(self._before, self._of(model), strict=True):
            for at, ((shape, old), (new_shape, new)) in enumerate(zip(before, after, strict=False)):
                # A detector's count of boxes may change, and a mask is infinite in both.
                if shape == new_shape:
                    finite = old[0].isfinite()
                    squares[at] += torch.stack([new - old, old])[..., finite].square().sum(2)
        errors = [
            error for wrong, size in squares.values() for error in (wrong / size)[size > 0].sqrt()
        ]
        return torch.stack(errors).nan_to_num(math.inf, math.inf).max().item() if errors else None
