"""Puts on the CPU every tensor, generator and autocast region that is asked for on a GPU."""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .branches import try_gpu_kernel
from .callers import is_script
from .residence import STAND_IN, UNTRACKED, is_on_gpu, note_on_gpu

GPU_TYPES = ("cuda", "xpu")

_Tensor = torch._C.TensorBase
_MOVES = (_Tensor.cuda, _Tensor.xpu)
_TAKE_A_DEVICE = (_Tensor.to, torch._C._nn._parse_to)
_GPU_QUESTIONS = (_Tensor.is_cuda.__get__, _Tensor.is_xpu.__get__)
_DEVICE_QUESTION = _Tensor.device.__get__
_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)


def names_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type in GPU_TYPES
    if isinstance(device, str):
        return device.split(":")[0] in GPU_TYPES
    return type(device) is int


def on_host(device: Any) -> Any:
    return STAND_IN if names_gpu(device) else device


def redirect(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The same call with the CPU in place of any GPU. Dynamo may trace this, so it stays plain."""
    if func in _MOVES:
        layout = kwargs.get("memory_format", torch.preserve_format)
        return _Tensor.to, (args[0], STAND_IN), {"memory_format": layout}
    if func in _TAKE_A_DEVICE:
        at = 1 if func is _Tensor.to else 0
        if len(args) > at:
            args = (*args[:at], on_host(args[at]), *args[at + 1 :])
    if "device" in kwargs:
        kwargs = {**kwargs, "device": on_host(kwargs["device"])}
    if kwargs.get("pin_memory"):
        kwargs = {**kwargs, "pin_memory": False}
    return func, args, kwargs


def _destination(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The device that a redirected call names for its result, or None."""
    if func is _Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device)):
        return args[1]
    return "cpu" if func is _Tensor.cpu else kwargs.get("device")


def _placed(result: Any, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`result` as a machine with a GPU would give it.

    Scripts rely on a transfer being a copy, to keep a reference while a kernel overwrites the
    other, and as much on `out.to(device)` being `out` itself if that is there already.
    """
    destination, from_gpu = _destination(func, args, kwargs), bool(args) and is_on_gpu(args[0])
    if isinstance(result, _Tensor) and args and result is args[0]:
        crosses = not from_gpu if destination is STAND_IN else destination == "cpu"
        # A tensor that wants gradients is left alone, so that it stays a leaf.
        moves = func in (_Tensor.to, _Tensor.cpu) and crosses and not result.requires_grad
        if destination is STAND_IN and isinstance(result, torch.nn.Parameter):
            note_on_gpu(result)
        if not moves or not is_script(sys._getframe(1)):
            return result
        result = result.clone()
    if destination is STAND_IN or (destination is None and from_gpu):
        note_on_gpu(result)
    return result


class HostMode(TorchFunctionMode):
    """Sees every torch call of its thread. Wrappers would hide torch's functions from Dynamo."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        func, args, kwargs = redirect(func, args, kwargs or {})
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        if func in _GPU_QUESTIONS and is_script(sys._getframe()):
            return args[0].is_cpu
        if func == _DEVICE_QUESTION and is_on_gpu(args[0]):
            return STAND_IN
        if func == _DEVICE_QUESTION and args[0].is_cpu and is_script(sys._getframe()):
            return UNTRACKED
        if func is torch.device and is_script(sys._getframe()):
            return self._device(*args, **kwargs)
        if func is torch._C._nn._parse_to and any(x is STAND_IN for x in (*args, *kwargs.values())):
            return STAND_IN, *func(*args, **kwargs)[1:]
        if func is _Tensor.pin_memory:
            return args[0].clone()
        if func is _Tensor.record_stream:
            return None
        if isinstance(func, _OPERATORS):
            with self:
                if results := try_gpu_kernel(func, args, kwargs):
                    return results[0]
        if isinstance(func, _OPERATORS) and hasattr(torch.overrides, "redispatch_function"):
            # A custom operator's body is the script's code again.
            with self:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        return _placed(func(*args, **kwargs), func, args, kwargs)

    @staticmethod
    def _device(*args: Any, **kwargs: Any) -> torch.device:
        named = args[0] if args else kwargs.get("type", kwargs.get("device"))
        if named is STAND_IN or names_gpu(named):
            return STAND_IN
        return torch.device(*args, **kwargs)
