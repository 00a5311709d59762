"""The operators that a GPU build of torch has and the CPU lacks, or has in another form."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from . import attention, native, recurrent

_aten = torch.ops.aten
_TORCHVISION = ("roi_align", "ps_roi_align", "roi_pool", "ps_roi_pool", "deform_conv2d")
# ATen's kernels for these serve every device, but choose by it what to call.
_WHOLE_ON_CPU = ("convolution", "_convolution", "convolution_backward")
# A registration lasts as long as its library.
_libraries: list[Any] = []


def _dropout(x: Any, probability: float, train: bool | None) -> tuple[Any, Any]:
    """Dropout with the GPU's generator. The CPU's kernel would draw from the CPU's."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = torch.empty_like(x, dtype=torch.bool).bernoulli_(1 - probability)
    return x * kept * (0.0 if probability == 1 else 1 / (1 - probability)), kept


def _softmax(operator: Any, x: Any, dim: int, half_to_float: bool) -> Any:
    x = x.float() if half_to_float else x
    return operator.out(x, dim, False, out=x.new_empty(0))


def _softmax_backward(operator: Any, gradient: Any, output: Any, dim: int, dtype: Any) -> Any:
    result = gradient.new_empty(0)
    out = {operator.out._schema.arguments[-1].name: result}
    return operator.out(gradient, output, dim, gradient.dtype, **out).to(dtype)


def _product(operator: Any, *arguments: Any, out: Any = None, **factors: Any) -> Any:
    """A matrix product whose last argument is `out_dtype`, which may be wider than the operands."""
    *operands, dtype = arguments
    result = operator.default(*(each.to(dtype) for each in operands), **factors)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _kernels() -> dict[str, Callable[..., Any]]:
    kernels: dict[str, Callable[..., Any]] = {
        "native_dropout": _dropout,
        "record_stream": lambda tensor, stream: None,
        **attention.KERNELS,
        **recurrent.KERNELS,
    }
    for name in ("_softmax", "_log_softmax"):
        backward = f"{name}_backward_data"
        kernels[name] = functools.partial(_softmax, getattr(_aten, name))
        kernels[backward] = functools.partial(_softmax_backward, getattr(_aten, backward))
    for name in ("mm", "bmm", "addmm", "baddbmm"):
        product = functools.partial(_product, getattr(_aten, name))
        kernels |= {f"{name}.dtype": product, f"{name}.dtype_out": product}
    return kernels


def _register(key: str, kernels: dict[str, Callable[..., Any]]) -> None:
    """Not through `torch.library`, which would then refuse the program's own kernel as a second."""
    library = torch._C._dispatch_library("IMPL", "aten", key, __file__, 0)
    _libraries.append(library)
    for name, kernel in kernels.items():
        library.impl(name, key, kernel, False)


def supply(device_type: str) -> None:
    key = device_type.upper()
    for name in _WHOLE_ON_CPU:
        native.use_cpu_kernel(f"aten::{name}")
    for name in ("nms", *_TORCHVISION, *(f"_{each}_backward" for each in _TORCHVISION)):
        native.use_cpu_kernel(f"torchvision::{name}")
    choice = {"scaled_dot_product_attention": attention.choose}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        _register(key, _kernels() | choice)
        _register(f"Autograd{key}", choice)
