"""What `matmul` and `grouped_matmul` share: the step from tensors to a plan, and the gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._backend import backend_of
from .._checks import check_choice, check_dtype
from ._config import EPILOGUE_OF, Epilogue, addend_dtypes, check_dtypes, check_epilogue
from ._handle import handle_of
from ._problem import Operands, Problem

_ACTIVATIONS = (None, "relu", "gelu", "silu")
# ReLU's gradient can be read from its result; these need their input.
_NEED_AUX = ("gelu", "silu")
_MOST_PROBLEMS = 4096
# Spares a repeated call its checks. It holds no plans, so each handle's cache stays the only one.
_PROBLEMS: dict[tuple[Any, ...], Problem] = {}

# The result, and its value before the activation or else an empty tensor.
Outputs = tuple[torch.Tensor, torch.Tensor]


def problem_of(
    make: Callable[..., Problem], tensors: Sequence[torch.Tensor | None], *options: Any
) -> Problem:
    """`make(*tensors, *options)`, remembered by the tensors' layouts."""
    layouts = [None if t is None else (t.shape, t.stride(), t.dtype, t.device) for t in tensors]
    key = (make, options, *layouts)
    problem = _PROBLEMS.get(key)
    if problem is None:
        if len(_PROBLEMS) >= _MOST_PROBLEMS:
            _PROBLEMS.clear()
        problem = _PROBLEMS[key] = make(*tensors, *options)
    return problem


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


def new_outputs(
    like: torch.Tensor, shape: Sequence[int], dtype: torch.dtype, epilogue: Epilogue
) -> Outputs:
    d = like.new_empty(shape, dtype=dtype)
    return d, torch.empty_like(d) if epilogue.has_aux else d.new_empty(0)


def packed(vector: torch.Tensor | None) -> torch.Tensor | None:
    return None if vector is None else vector.contiguous()


def run_problem(
    problem: Problem, a: torch.Tensor, b: torch.Tensor, tune: bool, **others: Any
) -> Outputs:
    """Run through the cached plan. The tensors must be those that `problem` was made from."""
    device = a.device
    plan = handle_of(backend_of(device))._plan(problem)
    if tune and not plan._timings and not _is_capturing(device):
        plan.tune(a, b, **others)
    layout = problem.config.d
    d, aux = new_outputs(a, layout.shape, layout.dtype, problem.epilogue)
    operands = Operands(a, b, d, aux=aux if problem.epilogue.has_aux else None, **others)
    plan._run(operands, plan._default, None)
    return d, aux


def _is_capturing(device: torch.device) -> bool:
    ask = getattr(getattr(torch, device.type, None), "is_current_stream_capturing", None)
    return ask is not None and ask()


def kept_for_gradient(
    activation: str | None, keep_aux: bool, outputs: Outputs
) -> torch.Tensor | None:
    if activation == "relu":
        return outputs[0]
    return outputs[1] if keep_aux and activation in _NEED_AUX else None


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


def as_operand(op: str, grad: torch.Tensor, operand: torch.Tensor) -> torch.Tensor:
    """`grad` in the dtype in which it is multiplied with `operand`."""
    if operand.dtype.itemsize == 1:
        raise TypeError(f"{op}: {operand.dtype} operands have no gradient; detach them")
    return grad.to(operand.dtype)
