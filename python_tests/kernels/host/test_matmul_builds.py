"""Every matmul tile, built for Intel's GPUs by Intel's compiler."""

from unittest import mock

import pytest

import triton_grf
from support.cpu_device import executing
from support.kernel_compile import INTEL_TARGETS, backend_for, compile_launches
from support.matmul_cases import assert_matches, exact, tile_builds, whole
from triton_grf_kernels import matmul
from triton_grf_kernels._matmul.device.access import HAS_DESCRIPTORS
from triton_grf_kernels._matmul.device.product import general_matmul_kernel

CASES = [
    pytest.param(target, tile, call, id=f"{target}-{name}")
    for turn, target in enumerate(INTEL_TARGETS)
    for name, tile, call in tile_builds(backend_for(target), turn)
    if tile.form != "descriptor" or HAS_DESCRIPTORS
]


@pytest.mark.parametrize(("target", "tile", "call"), CASES)
def test_each_tile_is_spill_free(target, tile, call):
    (built,) = compile_launches(target, call)
    assert built.spill_bytes == 0
    # Triton does not use dg2's DPAS.
    assert built.has_dpas == (target != "dg2")
    if tile.m * tile.n >= 128 * 64:
        decision = triton_grf.decision(built.kernel)
        assert decision["policy"] == "always"
        assert [build["grf"] for build in decision["builds"]] == [256]


def test_bf16_keeps_its_range_without_dpas():
    a, b = whole(9, 20) * 2.0**70, whole(20, 9) * 2.0**-70
    with executing("dg2"), mock.patch.dict(general_matmul_kernel.device_caches, clear=True):
        assert_matches(matmul(a, b), exact(a) @ exact(b))
