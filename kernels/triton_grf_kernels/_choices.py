"""Triton or the vendor's library: when the library may serve, and a record of what ran."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

# The name of the algorithm that calls PyTorch, and so cuBLAS, cuDNN, oneDNN or ROCm's libraries.
VENDOR = "vendor"
_records: dict[object, list[tuple[str, str]]] = {}


def vendor_rounds_to_tf32(device: torch.device, *, convolution: bool = False) -> bool:
    """Whether PyTorch's settings now let the library drop bits of float32 operands."""
    if device.type == "xpu":
        return bool(torch.backends.mkldnn.allow_tf32)
    settings = torch.backends.cudnn.conv if convolution else torch.backends.cuda.matmul
    return settings.fp32_precision == "tf32"


def record(op: str, algorithm: str) -> None:
    if _records:
        for ran in list(_records.values()):
            ran.append((op, algorithm))


@contextlib.contextmanager
def recorded_algorithms() -> Iterator[list[tuple[str, str]]]:
    """A list that gains `(op, algorithm)` for each product and convolution, from any thread."""
    key = object()
    try:
        yield _records.setdefault(key, [])
    finally:
        del _records[key]
