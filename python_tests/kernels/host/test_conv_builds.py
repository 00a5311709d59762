from unittest import mock

import torch

from support.conv_builds import build, multiplies_matrices, shipped
from support.cpu_device import executing
from support.kernel_compile import INTEL_TARGETS
from triton_grf_kernels import grouped_conv
from triton_grf_kernels._conv.device.general import conv_general
from triton_grf_kernels._conv.device.general_weight import conv_general_weight


def _findings(instance):
    """Those that docs/kernels.md accounts for."""
    if instance.name.startswith("gemm"):
        return {"no-dpas" if instance.dtype == torch.float32 else "no-block-io"}
    if instance.name.startswith(("slide", "strided")):
        return {"no-block-io", "scattered-access"}
    stores_one_tap = instance.name.startswith("direct") and instance.direction == "backward_weight"
    return {"scattered-access"} if stores_one_tap or "depthwise" in instance.name else set()


@shipped(*INTEL_TARGETS)
def test_instances_end_spill_free_and_use_dpas(target, instance, case):
    built = build(target, instance, case)
    assert [kernel.spill_bytes for kernel in built] == [0] * len(built)
    family = instance.name.partition("_")[0]
    assert [bool(kernel.block_io) for kernel in built] == [family == "block", False][: len(built)]
    if target != "dg2":
        assert {found.kind for kernel in built for found in kernel.findings} <= _findings(instance)
        assert built[0].has_dpas == multiplies_matrices(instance)
    if built[0].launch.large_grf:
        assert built[0].registers == 256


def test_bf16_keeps_its_range_without_dpas():
    x = torch.full((1, 16, 16), 2.0**70, dtype=torch.bfloat16)
    weight = torch.full((16, 16, 1), 2.0**-70, dtype=torch.bfloat16, requires_grad=True)
    with (
        executing("dg2"),
        mock.patch.dict(conv_general.device_caches, clear=True),
        mock.patch.dict(conv_general_weight.device_caches, clear=True),
    ):
        y = grouped_conv(x, weight)
        y.sum().backward()
    assert (y.unique().tolist(), weight.grad.unique().tolist()) == ([16], [2.0**74])
