"""Has the script and its libraries take their GPU branch, and names the lines where it cannot.

They choose by `tensor.device.type`, or leave the choice to torch's dispatcher.
"""

from __future__ import annotations

import ctypes
import gc
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from ...._core import log
from ...._core.handover import CAPTURE_VARIABLE, MISSED_BRANCHES_FILE
from ...._patching.patches import Layer, Patch, apply, around
from .callers import is_script, is_script_globals, names_xpu
from .residence import STAND_IN, UNTRACKED, is_on_gpu

# `torch.device` is a C type that can be neither subclassed nor assigned to, and no mode sees its
# attributes. So this one is replaced in the type's own dict.
DEVICE_MEMBERS = gc.get_referents(vars(torch.device))[0]
_genuine_type = DEVICE_MEMBERS["type"].__get__
# By operator, each with the place where it was registered.
_xpu_kernels: dict[str, tuple[Callable[..., Any], str]] = {}
_missed: set[str] = set()
_gpu_type = "xpu"


def _note_missed(place: str, why: str) -> None:
    if (text := f"{place} took its CPU branch: {why}") in _missed:
        return
    _missed.add(text)
    if folder := os.environ.get(CAPTURE_VARIABLE, "").partition(":")[2]:
        log.append_line(os.path.join(folder, MISSED_BRANCHES_FILE), text)
    else:
        log.warn_once(text)


def _note_if_traced() -> None:
    from torch._dynamo.symbolic_convert import tls

    if root := getattr(tls, "current_tx", None):
        traced = root.output.current_tx
        is_asking = traced.current_instruction.argval == "type"
        if is_asking and is_script_globals(traced.f_globals) and "xpu" in traced.f_code.co_consts:
            place = f"{traced.f_code.co_filename}:{traced.lineno}"
            _note_missed(place, "torch.compile traces it with the tensors on the CPU")


def device_type(device: torch.device) -> str:
    frame = sys._getframe(1)
    if frame.f_globals.get("__name__", "").startswith("torch._dynamo.variables"):
        _note_if_traced()
    elif (device is STAND_IN or device is UNTRACKED) and is_script(frame):
        # The autograd engine makes its gradients where no mode sees it.
        if device is STAND_IN or torch._C._current_graph_task_id() >= 0:
            return _gpu_type
        if names_xpu(frame):
            place = f"{frame.f_code.co_filename}:{frame.f_lineno}"
            _note_missed(place, "its tensor is on the CPU, or comes from a compiled graph")
    return _genuine_type(device)


def _place_in_script(frame: FrameType | None) -> str | None:
    while frame is not None and not is_script_globals(frame.f_globals):
        frame = frame.f_back
    return frame and f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _register(
    impl: Any, library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any
) -> Any:
    name = op_name if isinstance(op_name, str) else op_name.name()
    name = name if "::" in name else f"{library.ns}::{name}"
    is_for_gpu = (dispatch_key or library.dispatch_key) == _gpu_type.upper()
    if is_for_gpu and not name.startswith("aten::") and not options.get("with_keyset"):
        _xpu_kernels[name] = fn, _place_in_script(sys._getframe()) or name
    return impl(library, op_name, fn, dispatch_key, **options)


def try_gpu_kernel(operator: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any] | None:
    """The result of the Python function that a GPU's tensors would reach, if that can run."""
    name = getattr(operator, "_qualified_op_name", None) or operator.name()
    arguments = [*args, *kwargs.values()]
    if name not in _xpu_kernels or not any(map(is_on_gpu, arguments)):
        return None
    kernel, place = _xpu_kernels[name]
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in arguments):
        _note_missed(place, f"{name} needs a gradient, which only torch's dispatcher can record")
        return None
    try:
        return (kernel(*args, **kwargs),)
    except (AttributeError, ImportError, NotImplementedError, OSError) as error:
        # It wants a SYCL library, or a part of torch's XPU build.
        cause = str(error).partition("\n")[0]
        _note_missed(place, f"{name} needs a real GPU ({cause})")
        return None


LAYER = Layer(
    "The GPU branches of libraries, under `run` and `report`",
    (
        Patch(
            f"{__name__}:DEVICE_MEMBERS.type",
            lambda genuine: property(device_type),
            "`torch.device.type` tells the script that its tensors are on the GPU",
        ),
        Patch(
            "torch.library:Library.impl",
            around(_register),
            "finds an operator's kernel for the GPU, which CPU tensors would never reach",
        ),
    ),
)


def install(gpu_type: str) -> None:
    global _gpu_type
    _gpu_type = gpu_type
    apply(LAYER.patches)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(torch.device))
