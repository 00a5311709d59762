"""What `doctor` asks of the installed torch and Triton. Each function imports one or both."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from .._bundle.search import MissError
from .._core.devices import DEVICES
from .._core.products import typical_product
from .._native.ocloc import build_number
from .offline.target import target_of
from .triton import release
from .triton.architecture import device_of, die_of, identify
from .triton.gpu_checks import unseen_features
from .triton.prebuilt.lookup import require_ordinary_compile
from .triton.prebuilt.target_key import machine_target


def triton_facts() -> dict[str, object]:
    has_intel = release.intel_backend() is not None
    try:
        if has_intel:
            release.installed()
    except release.UnrecognisedError as error:
        return {"intel": has_intel, "unrecognised": str(error)}
    return {"intel": has_intel}


def xpu_names() -> list[str]:
    import torch

    available = hasattr(torch, "xpu") and torch.xpu.is_available()
    count = torch.xpu.device_count() if available else 0
    return [torch.xpu.get_device_name(index) for index in range(count)]


def train_on_xpu() -> None:
    """Take one small training step, which uses autograd and, in the optimiser, imports Dynamo."""
    import torch

    layer = torch.nn.Linear(2, 2).to("xpu")
    optimizer = torch.optim.SGD(layer.parameters(), lr=1)
    expected = layer.bias.detach().cpu() - 1
    layer(torch.randn(2, device="xpu")).sum().backward()
    optimizer.step()
    torch.testing.assert_close(layer.bias.cpu(), expected)


def features_on_gpu() -> dict[str, object]:
    """The features that Triton sees on the GPU. Asking makes it build and load its C++ helpers."""
    import triton

    backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
    device, arch = device_of(backend)
    return {
        "unseen": unseen_features(device, arch, backend.properties),
        "uses_dpas": device is not None and device.has_2d_block_io and arch != "pvc-vg",
    }


def _targets_here(gpus: list[dict[str, Any]] | None) -> Iterator[tuple[Any, int | None, list[str]]]:
    """Each with its driver's build, and the fields of a bundle's target that it cannot show."""
    import triton

    if gpus is None:
        target = triton.runtime.driver.active.get_current_target()
        yield target, build_number(str(target.arch.get("driver_version"))), []
    elif not gpus:
        yield target_of(typical_product(DEVICES[0])), None, ["gpu", "driver", "features"]
    for gpu in gpus or ():
        device, version = identify("", gpu)[0], die_of(gpu)
        if device and device.is_listed and version:
            product = replace(typical_product(device), ip_version=(*version, 0))
            yield target_of(product), gpu["driver_build"], ["driver", "features"]


def bundle_targets(gpus: list[dict[str, Any]] | None) -> dict[str, object]:
    """What a bundle must be for: on the GPUs that the driver shows, or with None on torch's."""
    from triton.compiler import make_backend

    machines = []
    try:
        for target, build, unknown in _targets_here(gpus):
            require_ordinary_compile(backend := make_backend(target), None)
            here = msgspec.to_builtins(machine_target(backend))
            machines.append({"target": here, "driver_build": build, "unknown": unknown})
    except MissError as miss:
        return {"unserved": str(miss)}
    return (
        {"machines": machines} if machines else {"unserved": "the GPU is not in the device table"}
    )


def launcher_include_folders() -> list[str]:
    """Where Triton looks for the headers of its launcher."""
    from triton.backends import backends

    # Up to 3.3 the driver's module is not the one that `import` gives.
    helper = backends["intel"].driver.__init__.__globals__["COMPILATION_HELPER"]
    try:
        return list(helper.include_dir)
    except (AssertionError, TypeError):
        # It has found no SYCL, and so does not say where it would look for the rest.
        root = os.environ.get("LEVEL_ZERO_V1_SDK_PATH") or os.environ.get("ZE_PATH", "/usr/local")
        return [os.path.join(root, "include")]
