"""When the vendor's library may be used instead of Triton, and a record of which was."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

# The name of the algorithm that calls PyTorch, and so cuBLAS, cuDNN, oneDNN or ROCm's libraries.
VENDOR = "vendor"
_records: dict[object, list[tuple[str, str]]] = {}


def vendor_rounds_to_tf32(device: torch.device, *, convolution: bool = False) -> bool:
    """True if PyTorch's current settings let the library round float32 operands to TF32."""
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
    """Yield a list that collects `(op, algorithm)` for any thread's products and convolutions."""
    key = object()
    try:
        yield _records.setdefault(key, [])
    finally:
        del _records[key]
