"""An eager training step with swapped convolutions, and with PyTorch's. Needs `torchvision`."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import partial

import harness
import torch
from harness import Call, Case, Row, wall_us
from torchvision.models import get_model

from triton_grf_kernels.nn import swap_grouped_convs

# The model, the batch, whether it is channels-last, and whether it runs under bf16 autocast.
STEPS = (
    ("mobilenet_v3_large", 32, True, True),
    ("mobilenet_v3_large", 256, True, True),
    ("mobilenet_v3_large", 64, False, True),
    ("shufflenet_v2_x1_0", 128, True, True),
    ("mnasnet1_0", 128, False, True),
    ("convnext_small", 64, True, True),
    ("regnet_y_1_6gf", 64, True, True),
    ("regnet_x_8gf", 64, True, True),
    ("regnet_x_800mf", 64, False, False),
    ("resnext101_32x8d", 32, True, True),
)


def _step(model: torch.nn.Module, images: torch.Tensor, autocast: bool) -> Call:
    optimiser = torch.optim.SGD(model.parameters(), 1e-4)
    labels = torch.randint(1000, images.shape[:1], device=images.device)

    def step() -> None:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=autocast):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def _row(device: torch.device, name: str, batch: int, channels_last: bool, autocast: bool) -> Row:
    order = torch.channels_last if channels_last else torch.contiguous_format
    with device:
        model = get_model(name).to(memory_format=order)
        images = torch.randn(batch, 3, 224, 224).to(memory_format=order)
    models = {"ours": swap_grouped_convs(copy.deepcopy(model)), "PyTorch": model}
    steps = {name: _step(each, images, autocast) for name, each in models.items()}
    with torch.backends.cudnn.flags(enabled=True, benchmark=not harness.only_builds):
        us = wall_us(device, steps, 2, samples=21)
    layout, dtype = "channels-last" if channels_last else "NCHW", "bf16" if autocast else "fp32"
    return Row("Training step", f"{name}, batch {batch}, {layout}, {dtype}", us)


def cases(device: torch.device) -> Iterator[Case]:
    for step in STEPS:
        yield partial(_row, device, *step)
