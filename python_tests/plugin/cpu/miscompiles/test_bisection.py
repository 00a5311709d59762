import pytest

from triton_grf._cpu.miscompiles.bisection import curing_passes

PASSES = ["cse", "remove_masks", "combine", "coalesce", "pipeline", "prefetch", "sccp"]


@pytest.mark.parametrize(
    "faulty", [*([name] for name in PASSES), ["remove_masks", "prefetch"]], ids=str
)
def test_it_finds_the_passes_that_must_all_go(faulty):
    assert curing_passes(lambda skipped: skipped >= set(faulty), PASSES, []) == faulty


def test_of_two_passes_that_each_cure_it_the_later_is_blamed_unless_the_other_is_suspected():
    def is_right(skipped):
        return bool(skipped & {"remove_masks", "pipeline"})

    assert curing_passes(is_right, PASSES, []) == ["pipeline"]
    assert curing_passes(is_right, PASSES, ["sccp", "remove_masks"]) == ["remove_masks"]


def test_a_fault_that_no_pass_explains_costs_few_builds():
    tried = []
    assert curing_passes(tried.append, PASSES, []) == []
    assert len(tried) == 2
