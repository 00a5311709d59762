"""Seconds and builds until the kernels are warm, each from an empty Triton cache.

Needs a GPU and `torchvision`.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torchvision.models import convnext_tiny

from triton_grf_kernels import default_device, warm_up_matmul
from triton_grf_kernels.nn import swap_grouped_convs


def measure(work: str, call: Callable[[], object]) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        start = time.perf_counter()
        call()
        torch.accelerator.synchronize()
        builds = len(list(Path(cache).rglob("*.ttir")))
        print(f"{work}: {time.perf_counter() - start:.1f} s, {builds} builds")


def main() -> None:
    random = partial(torch.randn, device=default_device(), dtype=torch.bfloat16)
    x, weight = random(4200, 4096), random(4096, 4096)
    measure("matmul, M from 1 to 4200", lambda: warm_up_matmul(x, weight.T, triton_only=True))
    images = random(64, 3, 224, 224).to(memory_format=torch.channels_last)
    model = convnext_tiny().to(images, memory_format=torch.channels_last)
    # PyTorch's own first step is left out.
    model(images).sum().backward()
    swap_grouped_convs(model, triton_only=True)
    measure("ConvNeXt-T's first training step", lambda: model(images).sum().backward())


if __name__ == "__main__":
    main()
