from support.conv_builds import build, multiplies_matrices, shipped
from support.kernel_compile import INTEL_TARGETS


@shipped(*INTEL_TARGETS)
def test_instances_end_spill_free_and_use_dpas(target, instance, case):
    built = build(target, instance, case)
    assert [kernel.spill_bytes for kernel in built] == [0] * len(built)
    if target != "dg2":
        assert built[0].has_dpas == multiplies_matrices(instance)
    if built[0].launch.large_grf:
        assert built[0].registers == 256
