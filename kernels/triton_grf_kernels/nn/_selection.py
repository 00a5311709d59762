"""Chooses the layers that a model can have converted within a limit on its output's error."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import nn

Layers = list[nn.Module]

# Ranking stops at this many parts, each of which costs one or two runs of the model.
_MOST_PARTS = 32
# Errors add up only roughly as the root of their squares, so an estimate must pass by a margin.
_ESTIMATE_MARGIN = 0.8


class Trial(NamedTuple):
    """How the model ran with some layers converted. If it raised, the error is infinite."""

    error: float
    failure: str | None = None


class _Part(NamedTuple):
    layers: Layers
    # With these layers converted and no others.
    error: float


def _halves(layers: Layers) -> tuple[Layers, Layers]:
    return layers[: len(layers) // 2], layers[len(layers) // 2 :]


def _by_harm(kinds: list[Layers], run: Callable[[Layers], Trial], limit: float) -> Layers:
    """The layers, roughly the least harmful first. Large, harmful parts are split to rank them."""
    if len(kinds) > _MOST_PARTS // 2:
        kinds = [[layer for kind in kinds for layer in kind]]
    parts = [_Part(kind, run(kind).error) for kind in kinds]
    while len(parts) < _MOST_PARTS:
        several = [part for part in parts if len(part.layers) > 1]
        if math.hypot(*(part.error for part in several)) <= _ESTIMATE_MARGIN * limit:
            break
        worst = max(several, key=lambda part: part.error * len(part.layers))
        parts.remove(worst)
        parts += [_Part(half, run(half).error) for half in _halves(worst.layers)]
    parts.sort(key=lambda part: part.error / math.sqrt(len(part.layers)))
    return [layer for part in parts for layer in part.layers]


def select(
    kinds: list[Layers], run: Callable[[Layers], Trial], limit: float
) -> tuple[Layers, dict[nn.Module, Trial]]:
    """Layers with which a run has passed, and for each other layer the run that ruled it out.

    `kinds` groups the layers that are likely to do similar harm, such as all the down projections.
    """
    kept: Layers = []
    refused: dict[nn.Module, Trial] = {}

    def passes(trial: Trial) -> bool:
        return trial.failure is None and trial.error <= limit

    def admit(layers: Layers) -> None:
        if passes(trial := run([*kept, *layers])):
            kept.extend(layers)
        elif len(layers) == 1:
            refused[layers[0]] = trial
        else:
            for half in _halves(layers):
                admit(half)

    every = [layer for kind in kinds for layer in kind]
    if not every or passes(run(every)):
        return every, {}
    admit(_by_harm(kinds, run, limit))
    return kept, refused
