"""Remembers which tensors the script has put on its GPU, so that moving them there copies nothing.

The note is on the storage, which views share. What no torch function made, such as the result of
a compiled graph, has none.
"""

from __future__ import annotations

from typing import Any

import torch

# What the script gets for `torch.device("xpu")`. Its identity shows that a GPU was meant.
STAND_IN = torch.device("cpu")
# The device of a tensor with no note.
UNTRACKED = torch.device("cpu")
_NOTE = "_triton_grf_on_gpu"


def _storage(value: Any) -> Any:
    # A subclass would run its own code to answer.
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or not torch._C._has_storage(value):
        return None
    try:
        return value.untyped_storage()
    except RuntimeError:  # the wrappers of `torch.func` do not show theirs
        return None


def is_on_gpu(value: Any) -> bool:
    """For a sequence of tensors, whether the first is."""
    if type(value) in (tuple, list) and value:
        value = value[0]
    return hasattr(_storage(value), _NOTE)


def note_on_gpu(result: Any) -> None:
    """`result` is what a torch function returned: a tensor, several, or anything else."""
    for value in result if isinstance(result, (tuple, list)) else (result,):
        if (storage := _storage(value)) is not None and value.is_cpu:
            setattr(storage, _NOTE, True)
