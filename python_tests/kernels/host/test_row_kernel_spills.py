import pytest

from support.kernel_cases import gdn_builds, quantiser_builds
from support.kernel_compile import INTEL_TARGETS, compile_launches

BUILDS = dict([*quantiser_builds("xpu"), *gdn_builds()])


@pytest.mark.parametrize("target", INTEL_TARGETS)
@pytest.mark.parametrize("name", BUILDS)
def test_ends_spill_free(name, target):
    assert {built.spill_bytes for built in compile_launches(target, BUILDS[name])} == {0}
