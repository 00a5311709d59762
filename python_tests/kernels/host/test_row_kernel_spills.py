import pytest

from support.kernel_cases import gdn_builds, quantiser_builds, w8a8_builds
from support.kernel_compile import INTEL_TARGETS, backend_for, compile_launches

BUILDS = dict([*quantiser_builds("xpu"), *gdn_builds()])


@pytest.mark.parametrize("target", INTEL_TARGETS)
@pytest.mark.parametrize("name", BUILDS)
def test_ends_spill_free_and_makes_no_unchecked_block_access(name, target):
    for built in compile_launches(target, BUILDS[name]):
        assert (built.spill_bytes, built.block_io) == (0, set())
        assert target != "bmg" or built.findings == []


@pytest.mark.parametrize(
    ("target", "call"),
    [
        pytest.param(target, call, id=f"{target}-{name}")
        for target in ("bmg", "dg2")
        for name, call in w8a8_builds(backend_for(target))
    ],
)
def test_int8_layers_on_few_rows_end_spill_free(target, call):
    built = compile_launches(target, call)[-1]
    assert (built.spill_bytes, built.block_io) == (0, set())
    assert built.has_dpas == (built.name == "multiply_rows")
