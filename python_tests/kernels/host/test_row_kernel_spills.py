import pytest

from support.kernel_cases import gdn_builds, quantiser_builds
from support.kernel_compile import INTEL_TARGETS, compile_launches

BUILDS = dict([*quantiser_builds("xpu"), *gdn_builds()])


@pytest.mark.parametrize("target", INTEL_TARGETS)
@pytest.mark.parametrize("name", BUILDS)
def test_ends_spill_free_and_makes_no_unchecked_block_access(name, target):
    for built in compile_launches(target, BUILDS[name]):
        assert (built.spill_bytes, built.block_io) == (0, set())
        assert target != "bmg" or built.findings == []
