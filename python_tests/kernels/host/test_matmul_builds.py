"""Every matmul tile, built for Intel's GPUs by Intel's compiler."""

from unittest import mock

import pytest
import torch

import triton_grf
from support.cpu_device import executing
from support.kernel_compile import INTEL_TARGETS, backend_for, compile_launches
from support.matmul_cases import assert_matches, exact, tile_builds, whole
from triton_grf_kernels import Epilogue, GemmConfig, MatrixLayout, matmul
from triton_grf_kernels._block_io import HAS_DESCRIPTORS
from triton_grf_kernels._matmul.device.product import general_matmul_kernel
from triton_grf_kernels._matmul.problem import Problem

CASES = [
    pytest.param(target, tile, call, id=f"{target}-{name}")
    for turn, target in enumerate(INTEL_TARGETS)
    for name, tile, call in tile_builds(backend_for(target), turn)
    if tile.form != "descriptor" or HAS_DESCRIPTORS
]


def _findings(tile, launch):
    """Those that docs/kernels.md accounts for."""
    if launch.fixed["consts"].A_ACCESS and launch.fixed["consts"].B_ACCESS:
        return set()
    by_pointers = {"no-block-io", "layout-change"}
    return by_pointers | {"scattered-access"} if tile.form == "general" else by_pointers


@pytest.mark.parametrize(("target", "tile", "call"), CASES)
def test_each_tile_is_spill_free(target, tile, call):
    (built,) = compile_launches(target, call)
    assert built.spill_bytes == 0
    assert bool(built.block_io) == (tile.form == "descriptor")
    # Triton does not use dg2's DPAS.
    assert built.has_dpas == (target != "dg2")
    if target == "bmg" or tile.form == "descriptor":
        assert {found.kind for found in built.findings} <= _findings(tile, built.launch)
    if tile.m * tile.n >= 128 * 64:
        decision = triton_grf.decision(built.kernel)
        assert decision["policy"] == "always"
        assert [build["grf"] for build in decision["builds"]] == [256]


@pytest.mark.parametrize(
    ("shape", "strides", "allowed"),
    [
        ((64, 32), (32, 1), True),
        ((64, 1000), (1000, 1), True),
        ((64, 32), (2**23, 1), True),
        ((32, 64), (1, 32), True),
        ((2, 33, 40), (1344, 40, 1), True),
        pytest.param((64, 16), (16, 1), False, id="a pitch of 32 B"),
        pytest.param((64, 30), (32, 1), False, id="a width of 60 B"),
        pytest.param((16, 64), (1, 16), False, id="columns of 32 B"),
        pytest.param((64, 33), (40, 1), False, id="a width of half a word"),
        pytest.param((64, 32), (36, 1), False, id="a pitch of 72 B"),
        pytest.param((64, 32), (2**23 + 8, 1), False, id="a pitch past 16 MiB"),
        pytest.param((2**24 + 1, 32), (32, 1), False, id="too many rows"),
        pytest.param((2, 33, 40), (1320, 40, 1), False, id="a misaligned second matrix"),
    ],
)
def test_block_io_is_offered_only_within_the_hardwares_limits(shape, strides, allowed):
    a, b = (
        MatrixLayout(torch.bfloat16, shape, strides),
        MatrixLayout(torch.bfloat16, (shape[-1], 64)),
    )
    config = GemmConfig(a, b, MatrixLayout(torch.bfloat16, (*shape[:-1], 64)))
    assert ("a" in Problem(config, Epilogue.DEFAULT).block_operands) == allowed


@pytest.mark.skipif(not HAS_DESCRIPTORS, reason="this Triton has no tensor descriptors")
@pytest.mark.parametrize(
    ("m", "n", "k", "described", "block_io"),
    [
        (1000, 1000, 1000, "ABD", {"load", "store"}),
        pytest.param(8, 256, 16384, "ABD", {"load", "store"}, id="split"),
        (4096, 4096, 16, "BD", {"load", "store"}),
        (4096, 16, 4096, "A", {"load"}),
        (2048, 16, 16, "", set()),
    ],
)
def test_each_matrix_takes_block_io_where_it_can(m, n, k, described, block_io):
    a, b = torch.empty(m, k, dtype=torch.bfloat16), torch.empty(k, n, dtype=torch.bfloat16)
    built = compile_launches("bmg", lambda: matmul(a, b))[0]
    consts = built.launch.fixed["consts"]
    assert "".join(name for name in "ABD" if getattr(consts, f"{name}_ACCESS")) == described
    assert built.block_io == block_io
    assert built.spill_bytes == 0


def test_bf16_keeps_its_range_without_dpas():
    a, b = whole(9, 20) * 2.0**70, whole(20, 9) * 2.0**-70
    with executing("dg2"), mock.patch.dict(general_matmul_kernel.device_caches, clear=True):
        assert_matches(matmul(a, b), exact(a) @ exact(b))
