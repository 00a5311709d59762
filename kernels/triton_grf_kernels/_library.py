"""Registers `torch.library` ops, and calls them without the dispatcher when it has no work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

_NAMESPACE = "triton_grf"
_LIBRARY = torch.library.Library(_NAMESPACE, "FRAGMENT")
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


def _needs_dispatcher(arguments: tuple[Any, ...]) -> bool:
    """Whether anything could observe, record or transform this call."""
    if (
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch.autograd.profiler._is_profiler_enabled
        or forward_ad._current_level >= 0
    ):
        return True
    for argument in arguments:
        if type(argument) in _PLAIN_TENSORS:
            if argument.is_neg() or (argument.requires_grad and torch.is_grad_enabled()):
                return True
        elif type(argument) is not int and isinstance(argument, torch.Tensor):
            return True
    return False


def define_op(
    schema: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    *,
    backward: Callable[..., Any] | None = None,
    setup_context: Callable[..., None] | None = None,
) -> Callable[..., Any]:
    """Define `torch.ops.triton_grf.<name>` and return a function that calls it.

    The function takes every argument by position. `run` serves all devices; `fake` gives outputs
    of the same shapes and strides. Both must check their arguments. With no `backward`, the
    outputs carry no gradient.
    """
    name = schema.partition("(")[0]
    _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    op = getattr(getattr(torch.ops, _NAMESPACE), name).default
    torch.library.register_fake(op, fake, lib=_LIBRARY)
    if backward is not None:
        torch.library.register_autograd(op, backward, setup_context=setup_context, lib=_LIBRARY)
    else:

        def without_gradient(*arguments: Any) -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return op(*arguments)

        _LIBRARY.impl(name, without_gradient, "Autograd")
    parameters = list(enumerate(op._schema.arguments))
    written = [index for index, parameter in parameters if parameter.is_write]
    required = [index for index, parameter in parameters if str(parameter.type) == "Tensor"]

    def mark_written(*arguments: Any) -> None:
        # Autograd finds out that a saved tensor was overwritten from its version alone.
        for index in written:
            if arguments[index] is not None:
                torch.autograd.graph.increment_version(arguments[index])

    def call(*arguments: Any) -> Any:
        if torch.compiler.is_compiling():
            return op(*arguments)
        for index in required:
            if not isinstance(arguments[index], torch.Tensor):
                found = type(arguments[index]).__name__
                raise TypeError(
                    f"{name}: {parameters[index][1].name} must be a tensor, not {found}"
                )
        if written:
            mark_written(*arguments)
        # A trip through the dispatcher and back into Python costs as much as the launch.
        return op(*arguments) if _needs_dispatcher(arguments) else run(*arguments)

    return call
