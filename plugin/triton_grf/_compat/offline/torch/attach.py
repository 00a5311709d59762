"""Lets a script written for "xpu" or "cuda" work on CPU tensors, with no edits."""

from __future__ import annotations

import functools
from types import ModuleType

from ...._core.devices import Device
from ...._core.vendors import OtherGpu
from ...._patching.imports import when_imported
from ...._patching.patches import apply
from . import timing


@functools.cache
def install(device: Device) -> None:
    """Make CPU tensors stand for `device`'s, from the moment the script imports torch.

    Only the script and its libraries see a GPU; torch, Triton and this project see none.
    A process has one device: installing it again does nothing.
    """

    def adapt_torch(torch: ModuleType) -> None:
        from . import branches, placement, runtime, unseen

        apply(runtime.layer(device).patches + unseen.LAYER.patches)
        branches.install("cuda" if isinstance(device, OtherGpu) else "xpu")
        placement.HostMode().__enter__()
        # Ahead of torch's own entries, for `map_location` and for checkpoints saved on a GPU.
        torch.serialization.register_package(
            0,
            lambda storage: None,
            lambda storage, place: storage if placement.names_gpu(place) else None,
        )

    def adapt_dynamo(dynamo: ModuleType) -> None:
        from . import tracing

        tracing.install()

    when_imported("torch", adapt_torch)
    when_imported("torch._dynamo", adapt_dynamo)
    when_imported("triton.testing", lambda testing: apply(timing.LAYER.patches))
