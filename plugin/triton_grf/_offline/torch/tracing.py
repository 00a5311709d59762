"""Gives code that Dynamo traces the answers that it gets in eager, with no extra graph break."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.output_graph import SubgraphTracer
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._dynamo.variables import ConstantVariable, PythonModuleVariable, TensorVariable
from torch._dynamo.variables.torch_function import SymbolicTorchFunctionState

from .callers import is_script_globals
from .placement import HostMode, redirect
from .runtime import TRACEABLE_PREFIX


def _hide_mode() -> None:
    """Under any mode Dynamo breaks the graph at some methods, which would change the kernels."""
    state = SymbolicTorchFunctionState
    construct = state.__init__

    @functools.wraps(construct)
    def note_host_modes(self: Any, modes: Any, *args: Any, **kwargs: Any) -> None:
        construct(self, modes, *args, **kwargs)
        traced = zip(modes, self.mode_stack, strict=True)
        self.host_modes = {id(variable) for mode, variable in traced if isinstance(mode, HostMode)}

    state.__init__ = note_host_modes
    state.in_torch_function_mode = lambda self: any(
        id(variable) not in self.host_modes for variable in self.mode_stack
    )
    # After a graph break, an eager call must not be compiled for passing through the mode.
    never = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
    set_code_exec_strategy(HostMode.__torch_function__.__code__, never)


def _redirect_graph_nodes() -> None:
    create = SubgraphTracer.create_proxy

    @functools.wraps(create)
    def create_on_host(
        self: Any, kind: str, target: Any, args: Any, kwargs: Any, *rest: Any, **named: Any
    ) -> Any:
        if kind == "call_method" and target in ("to", "cuda", "xpu"):
            _, args, kwargs = redirect(getattr(torch.Tensor, target), args, kwargs)
            target = "to"
        elif kind == "call_method" and target == "pin_memory":
            target, args, kwargs = "clone", args[:1], {}
        elif kind in ("call_method", "call_function"):
            _, args, kwargs = redirect(None, args, kwargs)
        return create(self, kind, target, args, kwargs, *rest, **named)

    SubgraphTracer.create_proxy = create_on_host


def _answer_attributes() -> None:
    look_up = PythonModuleVariable.var_getattr

    @functools.wraps(look_up)
    def module_attribute(self: Any, translator: Any, name: str) -> Any:
        if TRACEABLE_PREFIX + name in vars(self.value) and is_script_globals(translator.f_globals):
            name = TRACEABLE_PREFIX + name
        return look_up(self, translator, name)

    def is_on_gpu(tensor: Any, translator: Any) -> Any:
        if tensor.device is None or not is_script_globals(translator.f_globals):
            return None
        return ConstantVariable.create(tensor.device.type == "cpu")

    is_cuda = TensorVariable.method_attr_is_cuda
    PythonModuleVariable.var_getattr = module_attribute
    TensorVariable.method_attr_is_xpu = is_on_gpu
    TensorVariable.method_attr_is_cuda = lambda *asked: (
        is_cuda(*asked) if (answer := is_on_gpu(*asked)) is None else answer
    )


def install() -> None:
    _hide_mode()
    _redirect_graph_nodes()
    _answer_attributes()
