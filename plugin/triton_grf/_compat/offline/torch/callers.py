"""Tells the script, which is shown a GPU, from the frameworks, which must not see one."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Any

_FRAMEWORKS = frozenset(
    {"torch", "functorch", "triton", "triton_grf", "triton_grf_kernels", "triton_grf_passes"}
)
_exceptions: set[CodeType] = set()


def treat_as_script(code: CodeType) -> None:
    """Show the GPU to this one function of a framework as well."""
    _exceptions.add(code)


def is_script_globals(names: dict[str, Any]) -> bool:
    """Whether the module with these globals belongs to the script or to a library it chose."""
    return names.get("__name__", "").partition(".")[0] not in _FRAMEWORKS


def is_script(frame: FrameType | None) -> bool:
    """Whether `frame` runs the script's code, looking past overrides that only pass a call on."""
    while frame is not None and frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    if frame is None:
        return False
    return is_script_globals(frame.f_globals) or frame.f_code in _exceptions


def names_xpu(frame: FrameType) -> bool:
    """Whether the function running in `frame` has a branch of its own for Intel GPUs."""
    return "xpu" in frame.f_code.co_names or "xpu" in frame.f_code.co_consts
