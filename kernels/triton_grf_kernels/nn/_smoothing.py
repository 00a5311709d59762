"""Chooses the smoothing factors of layers that take one input, and measures their error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._compat import autocast_disabled
from .._smoothquant import reference

# Smoothing rests on the calibration data, and no smoothing does not. So it must win clearly.
_LARGEST_ERROR_RATIO = 0.9
# A channel is an ordinary one if its peak is at most this share of the mean peak.
_ORDINARY_PEAK_SHARE = 0.5
# A column of weights counts as no smaller than this share of the mean column.
_SMALLEST_WEIGHT_SHARE = 1e-3


class Smoothing(NamedTuple):
    factors: Tensor
    # Each layer's relative error on the sample.
    errors: list[float]
    is_used: bool


def _factors(input_peak: Tensor, weight_peak: Tensor, alpha: float) -> Tensor:
    """SmoothQuant's factors, relative to an ordinary channel's and never below it.

    No channel is amplified, so whatever the input, its quantisation step is at most what it would
    be with no smoothing. A channel that was quiet during calibration counts as an ordinary one.
    """
    loudness = (input_peak / (_ORDINARY_PEAK_SHARE * input_peak.mean())).clamp(min=1)
    share = (weight_peak / weight_peak.mean()).clamp(min=_SMALLEST_WEIGHT_SHARE)
    # Inputs or weights that are all zero give NaN.
    return (loudness**alpha / share ** (1 - alpha)).nan_to_num(1.0).clamp(min=1)


def _rounded(rows: Tensor, factors: Tensor) -> Tensor:
    codes, scale = reference.smoothquant(rows, factors, torch.int8, "half_even")
    return codes * scale[:, None]


def _errors(sample: Tensor, weights: Sequence[Tensor], factors: Tensor) -> list[float]:
    """The root mean square of the rows' relative errors, so that a huge row hides no other."""
    rounded, errors = _rounded(sample, factors.reciprocal()), []
    for weight in weights:
        exact = sample.float() @ weight.float().T
        wrong, sizes = (
            (rounded @ _rounded(weight, factors).T - exact).norm(dim=1),
            exact.norm(dim=1),
        )
        ratios = torch.where(wrong == 0, 0, wrong / sizes.maximum(sizes.median()))
        errors.append(ratios.square().mean().sqrt().item())
    return errors


def choose_smoothing(
    input_peak: Tensor, sample: Tensor, weights: Sequence[Tensor], alpha: float | None
) -> Smoothing:
    """`sample` holds rows of the input, and each of `weights` is [out, in]."""
    with autocast_disabled():
        ones = torch.ones_like(input_peak)
        plain = Smoothing(ones, _errors(sample, weights, ones), False)
        if alpha is None:
            return plain
        weight_peak = torch.stack([weight.abs().amax(0).float() for weight in weights]).amax(0)
        factors = _factors(input_peak, weight_peak, alpha)
        smoothed = Smoothing(factors, _errors(sample, weights, factors), True)
    return smoothed if sum(smoothed.errors) < _LARGEST_ERROR_RATIO * sum(plain.errors) else plain
