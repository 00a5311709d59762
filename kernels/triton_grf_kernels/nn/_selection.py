"""Chooses the layers that a model can have converted within a limit on its output's error."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import nn

Layers = list[nn.Module]

# Each split runs the model twice.
_MOST_SPLITS = 32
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


def _by_harm(whole: _Part, run: Callable[[Layers], Trial], limit: float) -> list[Layers]:
    """The layers in parts, the least harmful first. Large, harmful parts are split."""
    parts = [whole]
    while several := [part for part in parts if len(part.layers) > 1]:
        worst = max(several, key=lambda part: part.error * len(part.layers))
        would_pass = math.hypot(*(part.error for part in several)) <= _ESTIMATE_MARGIN * limit
        if would_pass or (len(parts) > _MOST_SPLITS and worst.error < math.inf):
            break
        parts.remove(worst)
        middle = len(worst.layers) // 2
        halves = worst.layers[:middle], worst.layers[middle:]
        parts += [_Part(half, run(half).error) for half in halves]
    parts.sort(key=lambda part: part.error / math.sqrt(len(part.layers)))
    return [part.layers for part in parts]


def select(
    layers: Layers, run: Callable[[Layers], Trial], limit: float
) -> tuple[Layers, dict[nn.Module, Trial]]:
    """Layers with which a run has passed, and for each other layer the run that ruled it out."""

    def passes(trial: Trial) -> bool:
        return trial.failure is None and trial.error <= limit

    if passes(whole := run(layers)):
        return layers, {}
    kept: Layers = []
    refused: dict[nn.Module, Trial] = {}

    def admit(parts: list[Layers]) -> None:
        added = [layer for part in parts for layer in part]
        trial = whole if len(added) == len(layers) else run([*kept, *added])
        if passes(trial):
            kept.extend(added)
        elif len(parts) == 1:
            refused.update(dict.fromkeys(added, trial))
        else:
            admit(parts[: len(parts) // 2])
            admit(parts[len(parts) // 2 :])

    admit(_by_harm(_Part(layers, whole.error), run, limit))
    return kept, refused
