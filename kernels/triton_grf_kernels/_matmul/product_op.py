"""The `torch.library` op of a product: all that `matmul` and `grouped_matmul` have in common."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._checks import check_choice, check_dtype, check_same_device, check_shape
from .._compat import is_capturing
from .._layouts import layout_key
from .._library import define_op
from .._tuning import timing
from .config import (
    Epilogue,
    GemmConfig,
    GroupedGemmConfig,
    MatrixLayout,
    addend_dtypes,
    check_dtypes,
    check_epilogue,
    check_scaled,
)
from .handle import handle_of
from .plan import MatmulPlan
from .problem import Operands, Problem

# ReLU's gradient can be computed from its result. These need their input, which `aux` holds.
_NEED_AUX = ("gelu", "silu")


class ProductOp(abc.ABC):
    """An op that returns `(d, aux)`. Without `keep_aux`, `aux` is empty.

    `call_type` is a named tuple of the schema's arguments, and each `call` below is one of those.
    """

    def __init__(self, schema: str, call_type: Any) -> None:
        self._name = schema.partition("(")[0]
        self._call_type = call_type
        self._tensors = [name for name in call_type._fields if name in Operands._fields]
        self._vectors = [name for name in self._tensors if name not in ("a", "b", "c")]
        self.invoke = define_op(
            schema,
            self._run_for_dispatcher,
            self._fake,
            backward=self._backward,
            setup_context=self._setup_context,
            direct=self._run,
        )

    @abc.abstractmethod
    def check_shapes(self, call: Any) -> tuple[tuple[int, ...], Sequence[int]]:
        """Check all but the scales. Returns the shapes of the result and of a vector `b_scale`."""

    @abc.abstractmethod
    def config(
        self, call: Any, *a_b_d: MatrixLayout, **common: Any
    ) -> GemmConfig | GroupedGemmConfig:
        """The call's config, given the fields that both kinds of config have."""

    @abc.abstractmethod
    def gradients(self, call: Any, grad: Tensor, needed: set[str]) -> dict[str, Tensor]:
        """The gradients of the `needed` arguments, given that of the activation's input."""

    def _check(self, call: Any) -> tuple[tuple[int, ...], Epilogue]:
        op, activation = self._name, call.activation
        check_same_device(op, **{name: getattr(call, name) for name in self._tensors})
        check_dtypes(op, call.a.dtype, call.b.dtype, call.dtype)
        check_choice(op, "activation", activation, (None, "relu", *_NEED_AUX))
        if call.bias is not None:
            check_dtype(op, "bias", call.bias.dtype, addend_dtypes(call.dtype))
        has_aux = bool(call.keep_aux) and activation in _NEED_AUX
        features = call.bias is not None, activation, has_aux
        epilogue = next(each for each in Epilogue if each.value == features)
        check_epilogue(op, epilogue, call.dtype)
        shape, b_scale_shape = self.check_shapes(call)
        for name, vector_shape in (("a_scale", shape[-2:-1]), ("b_scale", b_scale_shape)):
            if (scale := getattr(call, name)) is not None:
                check_scaled(call.a.dtype, call.dtype)
                check_dtype(op, name, scale.dtype, (torch.float32,))
                if scale.numel() != 1:
                    check_shape(op, name, scale, vector_shape)
        return shape, epilogue

    def plan(self, call: Any, call_key: Hashable) -> MatmulPlan:
        """Check the call and return its plan, which the cache then also finds by `call_key`."""
        shape, epilogue = self._check(call)
        common: dict[str, Any] = {"tf32": call.tf32}
        if call.bias is not None:
            common["bias_dtype"] = call.bias.dtype
        for name in ("a_scale", "b_scale"):
            if (scale := getattr(call, name)) is not None:
                common[name] = "tensor" if scale.numel() == 1 else "vector"
        layouts = MatrixLayout.of(call.a), MatrixLayout.of(call.b), MatrixLayout(call.dtype, shape)
        problem = Problem(self.config(call, *layouts, **common), epilogue)
        return handle_of(call.a.device)._plan(problem, call_key)

    def _run(self, *arguments: Any) -> tuple[Tensor, Tensor | None]:
        call, key = self._call_type(*arguments), (self, layout_key(arguments))
        a, b = call.a, call.b
        plan = handle_of(a.device)._plan_of_call(key) or self.plan(call, key)
        others: dict[str, Any] = {"c": getattr(call, "c", None)}
        for name in self._vectors:
            if (vector := getattr(call, name)) is not None:
                others[name] = vector.contiguous()
        if (timing.collections or (call.tune and not plan._timings)) and not is_capturing(a.device):
            plan.tune(a, b, **others)
        d = plan._new_result()
        aux = plan._new_result() if plan._problem.epilogue.has_aux else None
        algorithm = plan._triton if getattr(call, "triton_only", False) else plan._default
        plan._run(Operands(a, b, d, aux=aux, **others), algorithm, None)
        return d, aux

    def _run_for_dispatcher(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        d, aux = self._run(*arguments)
        return d, d.new_empty(0) if aux is None else aux

    def _fake(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        call = self._call_type(*arguments)
        shape, epilogue = self._check(call)
        d = call.a.new_empty(shape, dtype=call.dtype)
        return d, torch.empty_like(d) if epilogue.has_aux else d.new_empty(0)

    def _setup_context(self, ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        """Save the arguments, and the output that the activation's gradient needs."""
        call, (d, aux) = self._call_type(*inputs), output
        kept = aux if call.keep_aux and call.activation in _NEED_AUX else None
        ctx.call = call._replace(**dict.fromkeys(self._tensors))
        ctx.set_materialize_grads(False)
        tensors = (getattr(call, name) for name in self._tensors)
        ctx.save_for_backward(d if call.activation == "relu" else kept, *tensors)

    def _backward(self, ctx: Any, grad: Tensor | None, grad_aux: Tensor | None) -> tuple[Any, ...]:
        kept, *tensors = ctx.saved_tensors
        call = ctx.call._replace(**dict(zip(self._tensors, tensors, strict=True)))
        needed = set(itertools.compress(call._fields, ctx.needs_input_grad))
        if needed & {"a_scale", "b_scale"}:
            raise TypeError(f"{self._name}: scales have no gradient; detach them")
        if grad is not None and call.activation is not None:
            x = kept
            if x is None:
                x, _ = self.invoke(*call._replace(activation=None, keep_aux=False))
            grad = _activation_backward(call.activation, grad, x)
        if grad_aux is not None and kept is not None and call.activation in _NEED_AUX:
            grad = grad_aux if grad is None else grad + grad_aux
        grads = {}
        if grad is not None:
            if needed & {"a", "b"} and call.a.dtype.itemsize == 1:
                raise TypeError(f"{self._name}: 8-bit operands have no gradient; detach them")
            grads = self.gradients(call, grad.contiguous(), needed)
        # The dispatcher drops trailing arguments that were left at their defaults.
        return tuple(map(grads.get, call._fields[: len(ctx.needs_input_grad)]))


def _activation_backward(activation: str, grad: Tensor, x: Tensor) -> Tensor:
    """`x` is the activation's input or, for ReLU, its result."""
    if activation == "relu":
        return torch.ops.aten.threshold_backward(grad, x, 0)
    if activation == "gelu":
        return torch.ops.aten.gelu_backward(grad, x, approximate="tanh")
    if torch.is_grad_enabled():
        # PyTorch's `silu_backward` has no derivative of its own.
        return grad * x.sigmoid() * (1 + x * (-x).sigmoid())
    return torch.ops.aten.silu_backward(grad, x)


def default_result_dtype(a: Tensor, a_scale: Tensor | None, b_scale: Tensor | None) -> torch.dtype:
    if a.dtype.itemsize > 1:
        return a.dtype
    unscaled = a_scale is None and b_scale is None
    return torch.int32 if a.dtype == torch.int8 and unscaled else torch.bfloat16


def backward_needs_aux(activation: str | None, *tensors: Tensor | None) -> bool:
    if activation not in _NEED_AUX or not torch.is_grad_enabled():
        return False
    return any(getattr(tensor, "requires_grad", False) for tensor in tensors)


def laid_out_as(operand: Tensor, product: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
    """`product(a, b)`, column-major if `operand` is. Autograd would copy any other gradient."""
    if operand.stride(-2) == 1 and operand.stride(-1) != 1:
        return product(b.mT, a.mT).mT
    return product(a, b)
