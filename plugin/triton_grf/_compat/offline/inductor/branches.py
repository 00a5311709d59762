"""Makes Inductor decompose, fuse and configure for CPU tensors as it would for an XPU's.

Inductor asks for a tensor's device type in many places. Those that shape kernels are listed here
and get the XPU's answer; those that allocate, guard and launch keep the CPU's. A name that a
release of torch does not have is passed over.

The questions are literals in the middle of long functions, such as `device.type == "xpu"`. There
is no call to wrap, and a copy of each function would go stale with every release. So the two
words change places among the constants of the function's own code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any
from unittest import mock

from ...._patching.patches import UNWRAPPED, Layer, Patch, around
from ...inductor.adapting import adapt, configure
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


def _counting_cpu(is_gpu: Callable[[str], bool]) -> Callable[[str], bool]:
    return lambda device_type: device_type == "cpu" or is_gpu(device_type)


def _with_true_is_gpu(method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    from torch._inductor import scheduler, utils

    with mock.patch.object(scheduler, "is_gpu", utils.is_gpu):
        return method(*args, **kwargs)


def _as_xpu_build(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with mock.patch("torch.version.xpu", "offline"):
        return function(*args, **kwargs)


def _xpu_heuristic(find: Callable[..., Any], template: Any, device_type: str, *rest: Any) -> Any:
    return find(template, _exchange(device_type), *rest)


LAYER = Layer(
    "Inductor's choices for an XPU, under `run` and `report`",
    (
        *(
            Patch(
                # A pattern's handler is registered as it is; a lowering sits inside wrappers.
                f"{module}:{path}.{UNWRAPPED}.__code__",
                _exchange,
                'exchanges "cpu" and "xpu", to take the XPU\'s branch',
                optional=True,
            )
            for module, paths in _BRANCHING.items()
            for path in paths
        ),
        *(
            Patch(f"{module}:is_gpu", _counting_cpu, "fuses and decomposes as for a GPU")
            for module in _ASKING_IS_GPU
        ),
        Patch(
            "torch._inductor.scheduler:Scheduler.create_backend",
            around(_with_true_is_gpu),
            "it wants a GPU to have an index",
        ),
        Patch(
            "torch._inductor.scheduler:Scheduler.update_zero_dim_cpu_tensor",
            around(_with_true_is_gpu),
            "it would pass the CPU's scalars to a GPU by value",
        ),
        Patch(
            "torch._inductor.runtime.triton_heuristics:pointwise",
            around(_as_xpu_build),
            "tries the configs that an XPU build of torch adds",
        ),
        Patch(
            "torch._inductor.choices:get_template_heuristic",
            around(_xpu_heuristic),
            "gives templates the XPU's configs",
        ),
    ),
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
    adapt(LAYER)
    configure("torch.utils._triton", lambda module: module.has_triton.cache_clear())
    configure("torch._inductor.lowering", _leave_embedding_gradient_to_aten)
