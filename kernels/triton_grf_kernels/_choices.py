"""When the vendor's library may be used instead of Triton, and a record of which was."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from ._backend import Backend

# The name of the algorithm that calls PyTorch, and so cuBLAS, cuDNN, oneDNN or ROCm's libraries.
VENDOR = "vendor"
_records: dict[object, list[tuple[str, str]]] = {}


def is_measured(backend: Backend) -> bool:
    """True for the only GPUs on which Triton's kernels were timed beside the library."""
    return backend.arch == "sm_90"


def vendor_rounds_to_tf32(device: torch.device) -> bool:
    """True if PyTorch's current settings let a product round float32 operands to TF32."""
    if device.type == "xpu":
        return bool(torch.backends.mkldnn.allow_tf32)
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


def is_recording() -> bool:
    return bool(_records)


def record(op: str, algorithm: str, count: int = 1) -> None:
    if _records:
        for ran in list(_records.values()):
            ran.extend([(op, algorithm)] * count)


@contextlib.contextmanager
def recorded_algorithms() -> Iterator[list[tuple[str, str]]]:
    """Yield a list that collects `(op, algorithm)` for any thread's products and convolutions."""
    key = object()
    try:
        yield _records.setdefault(key, [])
    finally:
        del _records[key]
