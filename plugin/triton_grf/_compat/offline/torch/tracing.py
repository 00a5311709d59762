"""Gives code that Dynamo traces the answers that it gets in eager, with no extra graph break."""

from __future__ import annotations

from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._dynamo.variables import ConstantVariable

from ...._patching.patches import Layer, Patch, apply, around, replaced_by
from .branches import device_type
from .callers import is_script_globals
from .placement import HostMode, redirect
from .runtime import TRACEABLE_PREFIX


def _note_host_modes(construct: Any, state: Any, modes: Any, *args: Any, **kwargs: Any) -> None:
    construct(state, modes, *args, **kwargs)
    traced = zip(modes, state.mode_stack, strict=True)
    state.host_modes = {id(variable) for mode, variable in traced if isinstance(mode, HostMode)}


def _in_another_mode(state: Any) -> bool:
    return any(id(variable) not in state.host_modes for variable in state.mode_stack)


def _create_on_host(
    create: Any,
    tracer: Any,
    kind: str,
    target: Any,
    args: Any,
    kwargs: Any,
    *rest: Any,
    **named: Any,
) -> Any:
    if kind == "call_method" and target in ("to", "cuda", "xpu"):
        _, args, kwargs = redirect(getattr(torch.Tensor, target), args, kwargs)
        target = "to"
    elif kind == "call_method" and target == "pin_memory":
        target, args, kwargs = "clone", args[:1], {}
    elif kind in ("call_method", "call_function"):
        _, args, kwargs = redirect(None, args, kwargs)
    return create(tracer, kind, target, args, kwargs, *rest, **named)


def _module_attribute(look_up: Any, module: Any, translator: Any, name: str) -> Any:
    if TRACEABLE_PREFIX + name in vars(module.value) and is_script_globals(translator.f_globals):
        name = TRACEABLE_PREFIX + name
    return look_up(module, translator, name)


def _is_on_gpu(genuine: Any, tensor: Any, translator: Any) -> Any:
    if tensor.device is None or not is_script_globals(translator.f_globals):
        return genuine(tensor, translator) if genuine else None
    return ConstantVariable.create(tensor.device.type == "cpu")


_STATE = "torch._dynamo.variables.torch_function:SymbolicTorchFunctionState"
LAYER = Layer(
    "Dynamo with no GPU, under `run` and `report`",
    (
        Patch(f"{_STATE}.__init__", around(_note_host_modes), "finds the mode that moves tensors"),
        Patch(
            f"{_STATE}.in_torch_function_mode",
            replaced_by(_in_another_mode),
            "hides that mode: under any, Dynamo breaks the graph at some methods",
        ),
        Patch(
            "torch._dynamo.output_graph:SubgraphTracer.create_proxy",
            around(_create_on_host),
            "puts the CPU in place of a GPU in the graph",
        ),
        Patch(
            "torch._dynamo.variables:PythonModuleVariable.var_getattr",
            around(_module_attribute),
            "gives traced code the GPU's answers",
        ),
        *(
            Patch(
                f"torch._dynamo.variables:TensorVariable.method_attr_is_{gpu}",
                around(_is_on_gpu),
                f"`is_{gpu}` holds for the script's tensors",
                adds=True,
            )
            for gpu in ("cuda", "xpu")
        ),
    ),
)


def install() -> None:
    apply(LAYER.patches)
    # After a graph break, an eager call must not be compiled for passing through the mode.
    never = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
    for function in (HostMode.__torch_function__, device_type):
        set_code_exec_strategy(function.__code__, never)
