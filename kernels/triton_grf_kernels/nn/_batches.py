"""Runs a model on its caller's example batches, and leaves both as they were."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._compat import compiler_off, map_tensors


def check_arguments(op: str, model: nn.Module, name: str, batches: Iterable[Any]) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"{op}: model must be an nn.Module, not {type(model).__name__}")
    if isinstance(batches, Tensor | Mapping):
        raise TypeError(f"{op}: {name} is one batch; put it in a list")


def run_batch(model: nn.Module, batch: Any) -> Any:
    """Call the model on a copy of the batch's tensors, to which it may write."""
    if isinstance(batch, Mapping):
        return model(**map_tensors(Tensor.clone, dict(batch)))
    return model(*map_tensors(Tensor.clone, batch if isinstance(batch, tuple | list) else (batch,)))


def floats_in(output: Any) -> Iterator[Tensor]:
    """The floating-point tensors in a model's output, however it nests them."""
    if isinstance(output, Tensor):
        if output.is_floating_point():
            yield output
    elif isinstance(output, Mapping):
        yield from floats_in(list(output.values()))
    elif dataclasses.is_dataclass(output):
        yield from floats_in([getattr(output, each.name) for each in dataclasses.fields(output)])
    elif isinstance(output, tuple | list):
        for each in output:
            yield from floats_in(each)


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eager `eval()` mode with no gradient. Tensors that are made in it keep a version."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        with torch.inference_mode(False), torch.no_grad(), compiler_off():
            yield
    finally:
        # Parents come first. A module's own `train` may undo what `eval` did.
        for module, training in modes.items():
            if module.training != training:
                module.train(training)
