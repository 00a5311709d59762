"""Checks and describes a call of int8 layers that take one input."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from triton import next_power_of_2

from .._backend import Backend
from .._checks import check_dtype, check_same_device, check_shape
from .._layouts import allocator
from .._matmul.config import FLOATS, Epilogue, GemmConfig, MatrixLayout
from .._matmul.handle import handle_of
from .._matmul.plan import MatmulPlan
from .._smoothquant import launches as quantisers
from .._smoothquant.op import smoothquant

OP = "w8a8_linear"
MOST_LAYERS = 3
# The quantiser's operands that only its other forms have.
UNUSED_BY_QUANTISER = (None,) * 5


class Layer(NamedTuple):
    weight: Tensor
    scale: Tensor
    bias: Tensor | None = None


def checked_layers(x: Tensor, smooth_scale: Tensor, *operands: Any) -> list[Layer]:
    starts = (at for at in range(0, len(operands), 3) if operands[at] is not None)
    layers = [Layer(*operands[at : at + 3]) for at in starts]
    for weight, scale, bias in layers:
        check_same_device(OP, input=x, smooth=smooth_scale, weight=weight, scale=scale, bias=bias)
        check_dtype(OP, "weight", weight.dtype, (torch.int8,))
        check_dtype(OP, "weight_scale", scale.dtype, (torch.float32,))
        n, k = weight.shape
        if x.dim() == 0 or x.shape[-1] != k:
            raise ValueError(f"W8A8Linear: the input must be [..., {k}], not {tuple(x.shape)}")
        check_shape(OP, "weight_scale", scale, (n,))
        if bias is not None:
            check_dtype(OP, "bias", bias.dtype, FLOATS)
            check_shape(OP, "bias", bias, (n,))
    check_dtype(OP, "the input", x.dtype, FLOATS)
    check_dtype(OP, "smooth_scale", smooth_scale.dtype, FLOATS)
    check_shape(OP, "smooth_scale", smooth_scale, x.shape[-1:])
    return layers


class Problem:
    """The layouts of a call, whose tensors are all contiguous."""

    def __init__(self, backend: Backend, x: Tensor, smooth: Tensor, layers: list[Layer]) -> None:
        self.backend, self.dtype = backend, x.dtype
        self.rows, self.k = math.prod(x.shape[:-1]), x.shape[-1]
        self.widths = [len(layer.weight) for layer in layers]
        self.bias_dtypes = [None if bias is None else bias.dtype for *_, bias in layers]
        self.result_shapes = [(*x.shape[:-1], n) for n in self.widths]
        self.new_results = [allocator(shape, x.dtype, x.device) for shape in self.result_shapes]
        found = quantisers.prepare(*quantisers.Problem(x, OP, torch.int8, "half_even", smooth))
        self.quantiser = None if isinstance(found, str) else found

    def quantise(self, x: Tensor, smooth_scale: Tensor) -> tuple[Tensor, Tensor]:
        """`smoothquant`, without its checks."""
        if self.quantiser is None:
            return smoothquant(x, smooth_scale)
        launch, new_codes, new_scales = self.quantiser
        codes, scales = new_codes(), new_scales()
        launch(x, codes, scales, smooth_scale, *UNUSED_BY_QUANTISER)
        return codes, scales

    def __str__(self) -> str:
        """Its name in the tuning file. A result serves the row counts up to a power of two."""
        rows = next_power_of_2(self.rows)
        return f"{self.dtype}, up to {rows} rows of {self.k} to {self.widths}"

    @functools.cached_property
    def plans(self) -> list[MatmulPlan]:
        plans, a = [], MatrixLayout(torch.int8, (self.rows, self.k))
        for n, bias_dtype in zip(self.widths, self.bias_dtypes, strict=True):
            b = MatrixLayout(torch.int8, (self.k, n), (1, self.k))
            d = MatrixLayout(self.dtype, (self.rows, n))
            config = GemmConfig(a, b, d, a_scale="vector", b_scale="vector", bias_dtype=bias_dtype)
            epilogue = Epilogue.DEFAULT if bias_dtype is None else Epilogue.BIAS
            plans.append(handle_of(self.backend.device).plan(config, epilogue))
        return plans
