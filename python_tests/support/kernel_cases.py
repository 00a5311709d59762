"""Calls that reach every shipped config of the row quantiser, int8 layers and the GDN split."""

import functools
import itertools

import torch

import triton_grf_kernels as kernels
from triton_grf_kernels._smoothquant.tiles import CONFIGS
from triton_grf_kernels._w8a8.launches import TileRunner
from triton_grf_kernels._w8a8.problem import Layer, Problem
from triton_grf_kernels._w8a8.tiles import tiles_for

FORMS = ("plain", "moe", "norm")
OUTPUT_DTYPES = (torch.int8, torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2)
ROUNDINGS = ("half_even", "toward_zero")
INPUT_DTYPES = (torch.float16, torch.bfloat16, torch.float32)


def widest_row(config):
    """The last tile takes any width, so for that one: past all the others, by several steps."""
    return min(config.widest, 81920)


def quantiser_call(form, x, **options):
    """`form` of `x`, with its other operands drawn at random."""
    *leading, width = x.shape
    factors = torch.rand(3, width, device=x.device) + 0.01
    if form == "plain":
        return functools.partial(kernels.smoothquant, x, factors[0].clone(), **options)
    if form == "moe":
        ids = torch.randint(3, (*leading, 2), device=x.device, dtype=torch.int32)
        return functools.partial(kernels.moe_smoothquant, x, factors, ids, **options)
    operands = x, torch.randn_like(x), factors[1].to(x.dtype, copy=True)
    smooth_scale = factors[0].clone()
    return functools.partial(
        kernels.add_rmsnorm_quant, *operands, smooth_scale=smooth_scale, **options
    )


def quantiser_builds(vendor):
    """`(name, call)` for each config in each form, with wide and with scalar accesses.

    The types and the rounding mode take turns, since their product is too many to build.
    """
    formats = itertools.cycle(itertools.product(OUTPUT_DTYPES, ROUNDINGS))
    inputs = itertools.cycle(INPUT_DTYPES)
    for config, form, short in itertools.product(CONFIGS[vendor], FORMS, (0, 1)):
        width = widest_row(config) - short
        (dtype, rounding), x_dtype = next(formats), next(inputs)
        if width:
            x = torch.empty(5, width, dtype=x_dtype)
            name = f"{form}-{width}-{x_dtype}-{dtype}-{rounding}".replace("torch.", "")
            yield name, quantiser_call(form, x, dtype=dtype, rounding=rounding)


def w8a8_builds(backend):
    """`(name, call)` for each of the backend's tiles for few rows, with three layers."""

    def run(tile):
        x, smooth = torch.empty(tile.m, 4096, dtype=torch.bfloat16), torch.empty(4096)
        layer = torch.empty(256, 4096, dtype=torch.int8), torch.empty(256), x.new_empty(256)
        problem = Problem(backend, x, smooth, [Layer(*layer)] * 3)
        TileRunner(problem, tile)(x, smooth, *layer * 3)

    for tile in tiles_for(backend, 1, 4096):
        yield tile.name, functools.partial(run, tile)


def gdn_builds():
    """`(name, call)` for the split and its gradient, with wide and with scalar accesses."""

    def split_and_merge(layout, head_dim, dtype):
        qkvz = torch.empty(3, 32 * head_dim, dtype=dtype, requires_grad=True)
        heads = {"num_k_heads": 4, "num_v_heads": 12, "head_k_dim": head_dim}
        ba = torch.empty(3, 24, dtype=dtype)
        parts = kernels.gdn_split(qkvz, ba, **heads, head_v_dim=head_dim, layout=layout)
        parts[0].backward(parts[0])

    for case in (("contiguous", 128, torch.float16), ("interleaved", 127, torch.float32)):
        yield f"gdn-{case[0]}", functools.partial(split_and_merge, *case)
