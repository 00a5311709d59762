"""What is known of the installed torch and Triton from their files, with neither imported."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path


def folder_of(package: str) -> Path | None:
    spec = find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def has_intel_backend() -> bool:
    triton = folder_of("triton")
    return triton is not None and (triton / "backends" / "intel").is_dir()


def torch_has_xpu_support() -> bool:
    torch = folder_of("torch")
    return torch is not None and any(torch.glob("lib/*torch_xpu*"))
