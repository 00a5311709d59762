"""Makes Inductor decompose, fuse and configure for CPU tensors as it would for an XPU's.

Inductor asks for a tensor's device type in many places. Those that shape kernels are listed here
and get the XPU's answer; those that allocate, guard and launch keep the CPU's. A name that a
release of torch does not have is passed over.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any
from unittest import mock

from ..._inductor.adapting import adapt
from ..torch.callers import treat_as_script

# Functions that compare a device's type with "cpu" or "xpu", or that ask `torch.xpu` itself.
_BRANCHING = {
    "torch.utils._triton": ("has_triton",),
    "torch.nn.attention.flex_attention": ("_validate_device",),
    "torch._inductor.choices": (
        "InductorChoices.get_config_heuristics",
        "InductorChoices.should_use_cooperative_reduction",
    ),
    "torch._inductor.decomposition": ("addmm", "bmm", "mm"),
    "torch._inductor.fx_passes.post_grad": ("unfuse_bias_add_to_pointwise",),
    "torch._inductor.ir": ("is_cpu",),
    "torch._inductor.kernel.bmm": ("tuned_bmm",),
    "torch._inductor.kernel.conv": ("convolution",),
    "torch._inductor.kernel.flex.flex_attention": ("flex_attention", "flex_attention_backward"),
    "torch._inductor.kernel.flex.flex_decoding": ("create_flex_decoding_kernel", "get_split_k"),
    "torch._inductor.lowering": (
        "_pad_as_cat",
        "addcdiv",
        "addcmul",
        "cat",
        "div_prim",
        "use_two_step_variance",
    ),
    "torch._inductor.runtime.triton_heuristics": ("pointwise",),
    "torch._inductor.scheduler": ("BaseSchedulerNode.is_cpu", "_is_gpu_triton_backend"),
    "torch._inductor.utils": (
        "device_supports_fp64",
        "get_max_num_sms",
        "get_num_sms",
        "is_big_gpu",
        "needs_fallback_due_to_atomic_add_limitations",
    ),
}
# Modules whose every use of `is_gpu` is a choice between kernels, but for the two undone below.
_ASKING_IS_GPU = (
    "torch._inductor.decomposition",
    "torch._inductor.fx_passes.post_grad",
    "torch._inductor.ir",
    "torch._inductor.scheduler",
)
_EXCHANGED = {"cpu": "xpu", "xpu": "cpu"}


def _exchange(constant: Any) -> Any:
    """`constant`, or the code that holds it, with "cpu" and "xpu" in each other's place."""
    if isinstance(constant, CodeType):
        code = constant.replace(co_consts=_exchange(constant.co_consts))
        treat_as_script(code)
        return code
    if isinstance(constant, (tuple, frozenset)):
        return type(constant)(map(_exchange, constant))
    return _EXCHANGED.get(constant, constant) if isinstance(constant, str) else constant


def _functions(module: ModuleType, paths: tuple[str, ...]) -> Iterator[Any]:
    for path in paths:
        found: Any = module
        for name in path.split("."):
            found = getattr(found, name, None)
        if callable(found):
            # A pattern's handler is registered as it is; a lowering sits inside wrappers.
            yield inspect.unwrap(found)


def _take_xpu_branches(module: ModuleType) -> None:
    for function in _functions(module, _BRANCHING[module.__name__]):
        function.__code__ = _exchange(function.__code__)


def _count_cpu_as_gpu(module: Any) -> None:
    is_gpu = module.is_gpu
    module.is_gpu = lambda device_type: device_type == "cpu" or is_gpu(device_type)


def _while_patched(function: Callable[..., Any], owner: Any, name: str, value: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(owner, name, value):
            return function(*args, **kwargs)

    return call


def _adapt_scheduler(scheduler: Any) -> None:
    from torch._inductor.utils import is_gpu

    # One wants a GPU to have an index; the other passes the CPU's scalars to a GPU by value.
    for name in ("create_backend", "update_zero_dim_cpu_tensor"):
        method = getattr(scheduler.Scheduler, name)
        setattr(scheduler.Scheduler, name, _while_patched(method, scheduler, "is_gpu", is_gpu))


def _adapt_pointwise_configs(heuristics: Any) -> None:
    import torch

    heuristics.pointwise = _while_patched(heuristics.pointwise, torch.version, "xpu", "offline")


def _adapt_template_configs(choices: Any) -> None:
    find = choices.get_template_heuristic
    choices.get_template_heuristic = lambda template, device_type, *rest: find(
        template, _exchange(device_type), *rest
    )


def _leave_embedding_gradient_to_aten(lowering: Any) -> None:
    """An XPU build of torch has a kernel of its own for it, and generates none."""
    import torch
    from torch._inductor.decomposition import decompositions

    operator = torch.ops.aten.embedding_dense_backward
    for overload in operator.overloads():
        decompositions.pop(getattr(operator, overload), None)
    lowering.make_fallback(operator, warn=False)


@functools.cache
def install() -> None:
    for name in _BRANCHING:
        adapt(name, _take_xpu_branches)
    for name in _ASKING_IS_GPU:
        adapt(name, _count_cpu_as_gpu)
    adapt("torch.utils._triton", lambda module: module.has_triton.cache_clear())
    adapt("torch._inductor.scheduler", _adapt_scheduler)
    adapt("torch._inductor.runtime.triton_heuristics", _adapt_pointwise_configs)
    adapt("torch._inductor.choices", _adapt_template_configs)
    adapt("torch._inductor.lowering", _leave_embedding_gradient_to_aten)
