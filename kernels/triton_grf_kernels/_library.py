"""Registers `torch.library` ops, and bypasses the dispatcher in calls that do not need it."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from ._compat import (
    applier,
    below_autograd,
    call_through,
    is_any_autocast_enabled,
    is_in_forward_mode,
    is_intercepted,
)
from ._layouts import SCALARS

_NAMESPACE = "triton_grf"
_LIBRARY = torch.library.Library(_NAMESPACE, "FRAGMENT")
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
_AUTOCAST_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "Tensor": ((torch.Tensor,), "a tensor"),
    "Optional[Tensor]": ((torch.Tensor, type(None)), "a tensor or None"),
    # The dispatcher would take a tensor here, and wait for the device to read it.
    "float": ((float, int, torch.SymFloat, torch.SymInt, numbers.Real), "a number"),
}


def is_plain(tensor: Any) -> bool:
    """True if a kernel may read the tensor's memory as it is."""
    return type(tensor) in _PLAIN_TENSORS and not tensor.is_neg()


def _needs_dispatcher(arguments: tuple[Any, ...]) -> bool:
    """True if anything but autograd could observe or transform this call."""
    if is_intercepted():
        return True
    for argument in arguments:
        if type(argument) in _PLAIN_TENSORS:
            if argument.is_neg():
                return True
        elif type(argument) not in SCALARS and isinstance(argument, torch.Tensor):
            return True
    return False


def needs_gradient(arguments: tuple[Any, ...]) -> bool:
    if torch.is_grad_enabled():
        for argument in arguments:
            if type(argument) in _PLAIN_TENSORS and argument.requires_grad:
                return True
    return False


def eager_call_key(tensors: tuple[Any, ...], *options: Any) -> tuple[Any, ...] | None:
    """A key of the options and the layouts, or None if the call needs dispatch or autocast."""
    if torch.compiler.is_compiling() or is_intercepted() or is_any_autocast_enabled():
        return None
    key = [options]
    for each in tensors:
        if each is None:
            key.append(())
        elif type(each) not in _PLAIN_TENSORS or each.is_neg():
            return None
        else:
            key.append((each.shape, each.stride(), each.dtype, each.device))
    return tuple(key)


def _differentiable(
    name: str, run: Callable[..., Any], setup_context: Any, backward: Callable[..., Any]
) -> Callable[..., Any]:
    """`run` as a plain `autograd.Function`, which costs the host half of what the op does."""

    def forward(ctx: Any, *arguments: Any) -> Any:
        output = run(*arguments)
        setup_context(ctx, arguments, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return applier(type(name, (torch.autograd.Function,), methods))


def _refuse_tangents(name: str, arguments: tuple[Any, ...]) -> None:
    """Raise in forward-mode AD, where PyTorch would skip the op and give a zero derivative."""
    tensors = (argument for argument in arguments if isinstance(argument, torch.Tensor))
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise NotImplementedError(f"{name} has no forward-mode derivative: use reverse mode")


def autocast_dtype(tensor: Any) -> torch.dtype | None:
    """The dtype to which the current autocast region would cast an operand of `torch.mm`."""
    if not isinstance(tensor, torch.Tensor) or tensor.dtype not in _AUTOCAST_DTYPES:
        return None
    kind = tensor.device.type
    is_enabled = kind != "meta" and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_enabled else None


def autocast(tensor: Any) -> Any:
    dtype = autocast_dtype(tensor)
    return tensor if dtype is None or dtype == tensor.dtype else tensor.to(dtype)


def _skipping_dispatcher(run: Callable[..., Any], dispatch: Callable[..., Any]) -> Any:
    def call(first: Any, /, *others: Any, **named: Any) -> Any:
        if named or torch.is_grad_enabled() or not is_plain(first) or is_intercepted():
            return dispatch(first, *others, **named)
        return run(first, *others)

    return call


def define_op(
    schema: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    *,
    backward: Callable[..., Any] | None = None,
    setup_context: Callable[..., None] | None = None,
    direct: Callable[..., Any] | None = None,
    is_hot: bool = False,
) -> Callable[..., Any]:
    """Define `torch.ops.triton_grf.<name>` and return a function that calls it.

    The function takes every argument by position. `run` handles all devices; `fake` gives outputs
    of the same shapes and strides. Both must check their arguments. With no `backward`, the
    outputs carry no gradient. `direct` replaces `run` in calls that skip the dispatcher. With
    `is_hot`, a compiled graph's calls skip it too: `run` then gets their arguments as they are.
    """
    name = schema.partition("(")[0]
    _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order))
    op = getattr(getattr(torch.ops, _NAMESPACE), name).default
    eager = direct or run

    def without_gradient(*arguments: Any) -> Any:
        if not torch.is_grad_enabled():
            return run(*arguments)
        with below_autograd():
            return run(*arguments)

    _LIBRARY.impl(name, without_gradient if backward is None else run, "CompositeExplicitAutograd")
    torch.library.register_fake(op, fake, lib=_LIBRARY)
    if backward is None:
        _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
        recorded = without_gradient
    else:
        torch.library.register_autograd(op, backward, setup_context=setup_context, lib=_LIBRARY)
        recorded = _differentiable(name, eager, setup_context, backward)
    if is_hot:
        call_through(op, functools.partial(_skipping_dispatcher, eager))
    parameters = list(enumerate(op._schema.arguments))
    written = [index for index, parameter in parameters if parameter.is_write]
    typed = [(i, *_TYPES[str(p.type)]) for i, p in parameters if str(p.type) in _TYPES]

    def call(*arguments: Any) -> Any:
        if torch.compiler.is_compiling():
            return op(*arguments)
        for index, types, wanted in typed:
            if index < len(arguments) and not isinstance(arguments[index], types):
                found = type(arguments[index]).__name__
                raise TypeError(
                    f"{name}: {parameters[index][1].name} must be {wanted}, not {found}"
                )
        if backward is not None and is_in_forward_mode():
            _refuse_tangents(name, arguments)
        for index in written:
            # Autograd finds out that a saved tensor was overwritten from its version alone.
            torch.autograd.graph.increment_version(arguments[index])
        # A call through the dispatcher and back into Python costs as much as the launch.
        if _needs_dispatcher(arguments):
            return op(*arguments)
        return recorded(*arguments) if needs_gradient(arguments) else eager(*arguments)

    return call


def define_composite(schema: str, run: Callable[..., Any]) -> Any:
    """Define and return an op that stands for the ops that `run` calls."""
    name = schema.partition("(")[0]
    _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, run, "CompositeImplicitAutograd")
    return getattr(getattr(torch.ops, _NAMESPACE), name).default
