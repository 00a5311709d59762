"""Tunes every product and convolution of a model on its own device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from .._tuning.timing import Tuned, tuning
from ._batches import check_arguments, evaluating, floats_in, run_batch

_OP = "tune_model"


def _differentiate(model: nn.Module, output: Any) -> None:
    outputs = [each for each in floats_in(output) if each.requires_grad]
    if not outputs:
        raise ValueError(f"{_OP}: no output has a gradient; leave out backward=True")
    trained = [each for each in model.parameters() if each.requires_grad]
    torch.autograd.grad(outputs, trained, [each.detach() for each in outputs], allow_unused=True)


def tune_model(model: nn.Module, batches: Iterable[Any], *, backward: bool = False) -> list[Tuned]:
    """Time the algorithms of each layer that the batches reach, and from now on use the fastest.

    The layers are those that call the kernel set. Batches are as in `smooth_and_quantize`, and
    `backward` tunes the gradients too. Timings are saved for later processes, and saved ones are
    not measured again. The model's parameters, buffers and `.grad`s stay as they are.
    """
    check_arguments(_OP, model, "batches", batches)
    with evaluating(model), torch.set_grad_enabled(backward), tuning() as found:
        for batch in batches:
            output = run_batch(model, batch)
            if backward:
                _differentiate(model, output)
    if not found:
        raise ValueError(
            f"{_OP}: no batch reached a layer of the kernel set on a GPU; move the model there, "
            "and call smooth_and_quantize or swap_grouped_convs first"
        )
    return list(found.values())
