"""Matrix products with known answers, and launches that reach every shipped tile."""

import functools
import itertools

import torch
from torch.nn import functional

from triton_grf_kernels import BlasLt, Epilogue, GemmConfig, GroupedGemmConfig, MatrixLayout
from triton_grf_kernels._matmul.algorithms import algorithm_for
from triton_grf_kernels._matmul.problem import Operands
from triton_grf_kernels._matmul.tiles import fp8_dtypes, tuning_for

ACTIVATIONS = {
    None: lambda x: x,
    "relu": torch.relu,
    "gelu": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}
_FENCE = 32


def whole(*shape, dtype=torch.bfloat16, device="cpu"):
    """Small whole numbers, whose sums of products are exact in every dtype's accumulator."""
    return torch.randint(-3, 4, shape, device=device).to(dtype)


def exact(tensor):
    return tensor.detach().cpu().double()


class Fenced:
    """`values` as a view into a larger buffer of NaN, which a stray read or write would show."""

    def __init__(self, values, by_columns=False, fence=_FENCE):
        stored = values.mT if by_columns else values
        *batch, rows, cols = stored.shape
        shape = (*batch, rows + 2 * fence, cols + 2 * fence)
        self._buffer = torch.full(shape, torch.nan, dtype=values.dtype, device=values.device)
        self._inside = (..., slice(fence, fence + rows), slice(fence, fence + cols))
        view = self._buffer[self._inside].copy_(stored)
        self.view = view.mT if by_columns else view

    def is_intact(self):
        written = ~self._buffer.isnan()
        written[self._inside] = False
        return not written.any()


def plan_for(a, b, d, epilogue=Epilogue.DEFAULT, c=None, **fields):
    kind = GroupedGemmConfig if "groups" in fields else GemmConfig
    layouts = map(MatrixLayout.of, (a, b, d))
    config = kind(*layouts, c=None if c is None else MatrixLayout.of(c), **fields)
    return BlasLt.get(a).plan(config, epilogue)


def membership(sizes, extent):
    """[G, extent]: 1 where an index is in a group, found by dealing out the indices in turn."""
    indices = iter(range(extent))
    table = torch.zeros(len(sizes), extent, dtype=torch.float64)
    for group, size in enumerate(sizes):
        table[group, list(itertools.islice(indices, min(max(size, 0), extent)))] = 1
    return table


def grouped_answer(a, b, sizes, ragged, bias=None, activation=None):
    """For float64 tensors, and differentiable."""
    member = membership(sizes, a.shape[-1] if ragged == "k" else len(a))
    bias = a.new_zeros(b.shape[-1]) if bias is None else bias
    if ragged == "m":
        x = torch.einsum("gm,gmn->mn", member, a @ b + bias.unsqueeze(-2))
    elif ragged == "k":
        x = (a * member[:, None, :]) @ b + bias.unsqueeze(-2)
    else:
        x = (a @ b + bias) * member.sum(0)[:, None, None]
    return ACTIVATIONS[activation](x)


def grouped_operands(ragged, groups, m, n, k, batch=5, **kind):
    """`a`, `b` and the result's shape."""
    a, b, d = {
        "m": ((m, k), (groups, k, n), (m, n)),
        "k": ((m, k), (k, n), (groups, m, n)),
        "batch": ((batch, m, k), (batch, k, n), (batch, m, n)),
    }[ragged]
    return whole(*a, **kind), whole(*b, **kind), d


def assert_matches(result, answer, activation=None):
    """Equal once rounded; after GELU or SiLU, within two roundings."""
    if activation in (None, "relu"):
        rtol = atol = 0
    else:
        rtol = 2 * torch.finfo(result.dtype).eps + 1e-6
        atol = 1e-6 if result.dtype == torch.float32 else 5e-4
    rounded = exact(answer.to(result.dtype))
    torch.testing.assert_close(exact(result), rounded, rtol=rtol, atol=atol)


def _launch_tile(tile, dtype, kind, ragged, transposed, size):
    def matrix(dtype, transposed, *batch):
        tensor = torch.empty(*batch, size, size, dtype=dtype)
        return tensor.mT if transposed else tensor

    groups = 8
    a = matrix(dtype, transposed)
    k_major = tile.form == "tma" and dtype.itemsize == 1
    b = matrix(dtype, k_major or (transposed and not ragged), *[groups] * (ragged == "m"))
    d = matrix(dtype if dtype.itemsize > 1 else torch.bfloat16, False, *[groups] * (ragged == "k"))
    fields = {"groups": groups, "ragged": ragged} if ragged else {"fast_accum": kind == "fp8_fast"}
    fields["tf32"] = kind == "tf32"
    if dtype.itemsize == 1 and not ragged:
        fields.update(a_scale="vector", b_scale="vector", d_amax=True)
    if tile.form != "tma" and not tile.no_c_or_aux:
        fields.update(c=d, beta=1.0)
    plan = plan_for(
        a,
        b,
        d,
        Epilogue.BIAS_GELU if tile.no_c_or_aux or tile.strip_n else Epilogue.BIAS_GELU_AUX,
        **fields,
    )
    tensors = {
        name: torch.empty(wanted.shape, dtype=wanted.dtype)
        for name, wanted in plan._problem.operands.items()
    }
    plan._run(Operands(**tensors), algorithm_for(plan._problem, tile), None)


# Ragged mode, whether transposed, and size. The odd size rules out wide accesses.
VARIANTS = ((None, False, 512), ("m", False, 512), ("k", True, 512), (None, True, 511))


def tile_builds(backend, turn=0):
    """`(name, tile, call)` for each of the backend's tiles, under the heaviest epilogue.

    The variants take turns, from number `turn`, since their product is too many to build.
    """
    tuning = tuning_for(backend)
    dtypes = {"16bit": torch.bfloat16, "int8": torch.int8, "fp8": fp8_dtypes(backend)[0]}
    for kind, tiles in tuning.tiles.items():
        # Its tiles are among the regular kind's.
        if kind == "16bit_grouped":
            continue
        for tile in (*tiles, tuning.general):
            turn += 1
            variant = VARIANTS[turn % {"pointer": 4, "descriptor": 3}.get(tile.form, 2)]
            variant = VARIANTS[0] if tile.strip_n or kind == "fp8_fast" else variant
            name = f"{kind}-{tile.form}-{tile.m}x{tile.n}x{tile.k}-{variant[0]}"
            dtype = dtypes.get(kind.removesuffix("_fast"), torch.float32)
            yield name, tile, functools.partial(_launch_tile, tile, dtype, kind, *variant)
