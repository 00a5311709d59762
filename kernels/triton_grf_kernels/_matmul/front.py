"""What `matmul` and `grouped_matmul` share: the step from tensors to a plan, and the gradient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._backend import backend_of
from .._checks import check_choice, check_dtype, check_shape
from .config import (
    EPILOGUE_OF,
    Epilogue,
    ScaleMode,
    addend_dtypes,
    check_dtypes,
    check_epilogue,
    check_scaled,
)
from .handle import handle_of
from .problem import Operands, Problem

_ACTIVATIONS = (None, "relu", "gelu", "silu")
# ReLU's gradient can be read from its result; these need their input.
_NEED_AUX = ("gelu", "silu")

# The result, and its value before the activation or else an empty tensor.
Outputs = tuple[torch.Tensor, torch.Tensor]


def default_result_dtype(a: torch.dtype, scaled: bool = False) -> torch.dtype:
    if a.itemsize > 1:
        return a
    return torch.int32 if a == torch.int8 and not scaled else torch.bfloat16


def wants_aux(activation: str | None, *tensors: torch.Tensor | None) -> bool:
    if activation not in _NEED_AUX or not torch.is_grad_enabled():
        return False
    return any(getattr(tensor, "requires_grad", False) for tensor in tensors)


def checked_epilogue(
    op: str,
    a: torch.Tensor,
    b: torch.Tensor,
    bias: torch.Tensor | None,
    activation: str | None,
    dtype: torch.dtype,
    keep_aux: bool,
) -> Epilogue:
    check_dtypes(op, a.dtype, b.dtype, dtype)
    check_choice(op, "activation", activation, _ACTIVATIONS)
    if bias is not None:
        check_dtype(op, "bias", bias.dtype, addend_dtypes(dtype))
    epilogue = EPILOGUE_OF[bias is not None, activation, keep_aux and activation in _NEED_AUX]
    check_epilogue(op, epilogue, dtype)
    return epilogue


def check_scales(
    op: str,
    operand: torch.dtype,
    result: torch.dtype,
    *scales: tuple[torch.Tensor | None, Sequence[int]],
) -> None:
    """Takes the scales of `a` and of `b`, each with its shape if it is more than one value."""
    for name, (scale, shape) in zip(("a_scale", "b_scale"), scales, strict=True):
        if scale is not None:
            check_scaled(operand, result)
            check_dtype(op, name, scale.dtype, (torch.float32,))
            if scale.numel() != 1:
                check_shape(op, name, scale, shape)


def scale_mode(scale: torch.Tensor | None) -> ScaleMode | None:
    return None if scale is None else "tensor" if scale.numel() == 1 else "vector"


def new_outputs(
    like: torch.Tensor, shape: Sequence[int], dtype: torch.dtype, epilogue: Epilogue
) -> Outputs:
    d = like.new_empty(shape, dtype=dtype)
    return d, torch.empty_like(d) if epilogue.has_aux else d.new_empty(0)


def packed(vector: torch.Tensor | None) -> torch.Tensor | None:
    return None if vector is None else vector.contiguous()


def run_problem(
    problem: Problem, call: Any, **others: Any
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Run an op's `call` through the cached plan. `problem` must have been made from it."""
    a, b = call.a, call.b
    plan = handle_of(backend_of(a.device))._plan(problem)
    if call.tune and not plan._timings and not _is_capturing(a.device):
        plan.tune(a, b, **others)
    d = plan._new_result()
    aux = plan._new_result() if problem.epilogue.has_aux else None
    algorithm = plan._triton if getattr(call, "triton_only", False) else plan._default
    plan._run(Operands(a, b, d, aux=aux, **others), algorithm, None)
    return d, aux


def as_outputs(d: torch.Tensor, aux: torch.Tensor | None) -> Outputs:
    return d, d.new_empty(0) if aux is None else aux


def _is_capturing(device: torch.device) -> bool:
    ask = getattr(getattr(torch, device.type, None), "is_current_stream_capturing", None)
    return ask is not None and ask()


def save_call(ctx: Any, call: Any, tensors: Sequence[str], outputs: Outputs) -> None:
    """Keep an op's named arguments, and the output that its activation's gradient needs."""
    result, aux = outputs
    kept = aux if call.keep_aux and call.activation in _NEED_AUX else None
    ctx.call = call._replace(**dict.fromkeys(tensors))
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(
        result if call.activation == "relu" else kept, *(getattr(call, name) for name in tensors)
    )


def saved_call(
    ctx: Any, op: str, tensors: Sequence[str]
) -> tuple[Any, torch.Tensor | None, set[str]]:
    """What `save_call` kept, and the names of the arguments that need a gradient."""
    kept, *saved = ctx.saved_tensors
    needed = set(itertools.compress(ctx.call._fields, ctx.needs_input_grad))
    if needed & {"a_scale", "b_scale"}:
        raise TypeError(f"{op}: scales have no gradient; detach them")
    return ctx.call._replace(**dict(zip(tensors, saved, strict=True))), kept, needed


def in_order(ctx: Any, grads: dict[str, torch.Tensor]) -> tuple[torch.Tensor | None, ...]:
    """One for each argument that was given: the dispatcher drops those left at their defaults."""
    return tuple(map(grads.get, ctx.call._fields[: len(ctx.needs_input_grad)]))


def gradient_before_activation(
    activation: str | None,
    grads: tuple[torch.Tensor | None, torch.Tensor | None],
    kept: torch.Tensor | None,
    recompute: Callable[[], torch.Tensor],
) -> torch.Tensor | None:
    """`recompute` gives the activation's input, for a forward call that did not keep it."""
    grad, grad_aux = grads
    if grad is not None and activation == "relu":
        grad = torch.ops.aten.threshold_backward(grad, kept, 0)
    elif grad is not None and activation is not None:
        x = recompute() if kept is None else kept
        if activation == "gelu":
            grad = torch.ops.aten.gelu_backward(grad, x, approximate="tanh")
        elif torch.is_grad_enabled():
            # PyTorch's fused form has no derivative of its own.
            grad = grad * x.sigmoid() * (1 + x * (-x).sigmoid())
        else:
            grad = torch.ops.aten.silu_backward(grad, x)
    if grad_aux is not None and kept is not None and activation in _NEED_AUX:
        grad = grad_aux if grad is None else grad + grad_aux
    return packed(grad)


def laid_out_as(
    operand: torch.Tensor, product: Callable[..., torch.Tensor], a: torch.Tensor, b: torch.Tensor
) -> torch.Tensor:
    """`product(a, b)` by columns if `operand` is, since autograd copies any other gradient."""
    if operand.stride(-2) == 1 and operand.stride(-1) != 1:
        return product(b.mT, a.mT).mT
    return product(a, b)


def as_operand(op: str, grad: torch.Tensor, operand: torch.Tensor) -> torch.Tensor:
    """`grad` in the dtype in which it is multiplied with `operand`."""
    if operand.dtype.itemsize == 1:
        raise TypeError(f"{op}: {operand.dtype} operands have no gradient; detach them")
    return grad.to(operand.dtype)
