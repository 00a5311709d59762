"""Argument checks. They raise before any launch and accept fake tensors with symbolic sizes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import torch


def check_same_device(op: str, **tensors: torch.Tensor | None) -> torch.device:
    """Raise unless all the tensors are on one device, and return that device."""
    devices = {name: tensor.device for name, tensor in tensors.items() if tensor is not None}
    first, *others = devices.values()
    if any(device != first for device in others):
        places = ", ".join(f"{name} is on {device}" for name, device in devices.items())
        raise ValueError(f"{op}: {places}; move them to one device")
    return first


def check_dtype(op: str, name: str, dtype: torch.dtype, allowed: Collection[torch.dtype]) -> None:
    if dtype not in allowed:
        choices = " or ".join(str(choice) for choice in allowed)
        raise TypeError(f"{op}: {name} must be {choices}, not {dtype}")


def check_shape(op: str, name: str, tensor: torch.Tensor, shape: Sequence[int]) -> None:
    if tuple(tensor.shape) != tuple(shape):
        raise ValueError(f"{op}: {name} must have shape {tuple(shape)}, not {tuple(tensor.shape)}")


def check_choice(op: str, name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        listed = " or ".join(repr(choice) for choice in choices)
        raise ValueError(f"{op}: {name} must be {listed}, not {value!r}")
