import pytest
import torch

from support.conv_builds import build, multiplies_matrices, shipped, tuned_for
from support.conv_cases import Case
from triton_grf_kernels import choose_conv_instance

_GFX942_SHARED_BYTES = 64 * 1024
_SM_86_SHARED_BYTES = 99 * 1024


@shipped("gfx942")
def test_rocm_instances_fit_and_do_not_spill(target, instance, case):
    built = build(target, instance, case)
    assert [kernel.spill_bytes for kernel in built] == [0] * len(built)
    assert built[0].kernel.metadata.shared <= _GFX942_SHARED_BYTES
    assert built[0].has_dpas or not multiplies_matrices(instance)


@pytest.mark.parametrize("direction", ["forward", "backward_weight"])
def test_the_largest_cuda_tiles_load_wide_and_fit_small_gpus(direction):
    case = Case.plain(4, 2, 64, 64, (3, 3), (56, 56), padding=1)
    with tuned_for("sm_90"):
        instance = choose_conv_instance(case.problem(direction, case.empty(torch.float16)))
    main = build("sm_90", instance, case)[0]
    assert (main.spill_bytes, main.has_dpas) == (0, True)
    assert "cp.async.cg" in main.kernel.asm["ptx"]
    assert main.kernel.metadata.shared <= _SM_86_SHARED_BYTES
