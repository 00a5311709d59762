"""Storages of a simulated `cuda` device. Torch's constructor goes straight to CUDA's allocator."""

from __future__ import annotations

from typing import Any

from ..._patching.patches import Patch, PatchTable, around


def _allocate(create: Any, *args: Any, **kwargs: Any) -> Any:
    import torch

    if torch.device(kwargs.get("device") or "cpu").type != "cuda":
        return create(*args, **kwargs)
    return torch.empty(args[1:] or 0, dtype=torch.uint8, device=kwargs["device"]).untyped_storage()


TABLE = PatchTable(
    "Torch's storages, with a simulated `cuda` device",
    (
        Patch(
            "torch:UntypedStorage.__new__",
            around(_allocate),
            "`deepcopy` and `load` make storages, and would ask CUDA's driver for their memory",
        ),
    ),
)
