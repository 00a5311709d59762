"""What the gate takes for worse, on rows that are written out here."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.explained import plain_row
from triton_grf._report.gate import compare, failures, passes
from triton_grf._report.render.summary import note_of


def row(name="k", spill=0, grf=128, block=64, warps=4, width=1, **others):
    labels = {
        "compiler": "IGC 1",
        "specialization": f"x: *fp32, WIDTH={width}, BLOCK={block}",
        "constants": f"WIDTH={width}, BLOCK={block}",
        "config": f"num_warps={warps}",
    }
    return plain_row(name, spill, grf, **{**labels, **others})


def config(block, spill=0, **others):
    return row(spill=spill, block=block, **{"autotuned": True, "tuned": ["BLOCK"], **others})


def complaints(baseline, rows):
    comparison = compare(baseline, rows)
    assert passes(rows, comparison, fail_on_spill=False) == (not comparison.worse)
    return [line.partition("): ")[2] for line in comparison.worse]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (row(), row(spill=64), "spills 64 B, was none"),
        (row(spill=64, grf=256), row(spill=128, grf=256), "spills 128 B, was 64 B"),
        (row(spill=64), row(grf=256), "needs 256 GRF, was 128"),
        (row(grf=256, device="cri"), row(grf=512, device="cri"), "needs 512 GRF, was 256"),
        (row(), row(spill=None, error="no"), "no longer compiles"),
        (row("triton_red_fused_sum_3"), row("triton_red_fused_sum_7", 64), "spills 64 B, was none"),
        (row(has_dpas=True, spill=64), row(has_dpas=False), "no longer uses DPAS"),
        (row(has_dpas=False), row(has_dpas=True), None),
        (row(grf=64, device="ptl"), row(grf=128, device="ptl"), None),
        (row(spill=64, grf=256), row(), None),
        (row(spill=None, error="no"), row(spill=64), None),
    ],
)
def test_what_is_worse(old, new, complaint):
    assert complaints([old], [new]) == ([complaint] if complaint else [])


def coded(*blocks, scalar_dots=0):
    line = {"file": "k.py", "line": 1, "text": ""}
    code = {**line, "form": "2D block", "lane_bytes": None, "instructions": 1, "in_loop": False}
    lines = [{**code, "operation": operation} for operation in blocks]
    return row(
        has_dpas=True,
        machine_code={"occupancy_percent": 100, "occupancy_limit": None, "lines": lines},
        findings=[{**line, "kind": "no-dpas", "advice": ""}] * scalar_dots,
    )


def test_losing_a_part_of_the_block_io_or_of_the_dpas_is_worse():
    whole = coded("load", "store", "prefetch")
    assert complaints([whole], [coded("load", "store")]) == []
    for kept in ("load", "store"):
        assert complaints([whole], [coded(kept, "prefetch")]) == ["has lost 2D block IO"]
    assert complaints([coded()], [coded(scalar_dots=1)]) == ["has a dot that no longer uses DPAS"]


def test_block_io_that_cannot_be_compared_is_pointed_out():
    [note] = compare([coded("load")], [row(has_dpas=True)]).notes
    assert note.startswith("this report does not say which kernels have 2D block IO")
    assert compare([row()], [row()]).notes == []


@pytest.mark.parametrize("change", [{"warps": 1}, {"block": 4096}])
def test_a_kernel_with_other_warps_or_blocks_is_compared_with_its_namesake(change):
    was = "(before: WIDTH=1, BLOCK=64, num_warps=4)"
    assert complaints([row()], [row(spill=64, **change)]) == [f"spills 64 B, was none {was}"]
    assert complaints([row()], [row(), row(spill=64, **change)]) == [f"spills 64 B, was none {was}"]
    [(title, [line])] = compare([row()], [row(**change)]).sections()
    assert title == "Changed, and no worse" and line.endswith(f"clean {was}")


def test_of_several_namesakes_the_most_alike_is_taken_and_then_the_one_of_the_same_rank():
    baseline = [row(width=1), row(width=2, spill=900)]
    assert complaints(baseline, [row(width=1, warps=2), row(width=2, warps=2, spill=900)]) == []
    assert complaints(baseline, [row(width=1, warps=2, spill=9), row(width=2, warps=2)])
    assert complaints(baseline, [row(width=3), row(width=4, spill=900)]) == []
    assert complaints(baseline, [row(width=3, spill=9), row(width=4, spill=900)])


@pytest.mark.parametrize("tuned", [["BLOCK"], None], ids=["this release", "version 0.1"])
def test_an_autotuned_kernel_is_as_good_as_its_best_config_for_each_problem(tuned):
    baseline = [replace(old, tuned=tuned) for old in (config(64), config(128, 500))]
    assert complaints(baseline, [config(64), config(128, 500), config(256, 9000)]) == []
    assert complaints(baseline, [config(32), config(256, 9000)]) == []
    worse = "spills 500 B, was none (the best configs; before: WIDTH=1, BLOCK=64, num_warps=4)"
    assert complaints(baseline, [config(128, 500), config(256, 9000)]) == [worse]
    wide = [*baseline, replace(config(64, width=2), tuned=tuned)]
    assert len(complaints(wide, [config(64), config(128, 500), config(32, 7, width=2)])) == 1


def test_dropping_the_only_clean_config_is_worse():
    assert complaints([config(64), config(128, 500)], [config(128, 500)])


@pytest.mark.parametrize("key", ["name", "device"])
def test_a_baseline_that_matches_nothing_fails(key):
    comparison = compare([row()], [row(**{key: "pvc"})])
    assert (len(comparison.new), len(comparison.vanished), comparison.passes) == (1, 1, False)
    assert comparison.verdict().startswith("No kernel matches the baseline")
    assert compare([row()], [row(), row(spill=64, **{key: "pvc"})]).passes


def test_a_failure_is_never_summed_up_as_no_worse():
    unfinished = compare([row(), row("j")], [row()], is_whole=False)
    broken = compare([row()], [row(), row("j", None, error="no")])
    for comparison in (unfinished, broken):
        assert not comparison.passes and "No kernel is worse" not in comparison.verdict()


def test_only_failures_that_are_news_and_that_stop_the_program_count():
    broken = row(spill=None, error="no")
    skipped = replace(broken, autotuned=True, reason="out of resources")
    assert failures([broken], None) == failures([broken], compare([row("j")], [broken])) == [broken]
    assert failures([broken], compare([replace(broken)], [broken])) == []
    assert (failures([skipped, row()], None), failures([skipped], None)) == ([], [skipped])


def test_a_log_serves_as_a_baseline():
    assert compare([row(specialization=None, config=None)], [row(spill=64)]).worse


def test_another_compiler_or_triton_is_pointed_out():
    assert compare([row(triton="3.7.0")], [row(compiler="IGC 2", triton="3.8.0")]).notes == [
        "the compiler differs: IGC 2 now, IGC 1 before",
        "Triton's version differs: 3.8.0 now, 3.7.0 before",
    ]


rows = st.lists(
    st.builds(
        row,
        st.sampled_from("ab"),
        st.sampled_from([0, 64, 99]),
        st.sampled_from([128, 256]),
        st.sampled_from([64, 128]),
        autotuned=st.booleans(),
    ),
    max_size=8,
)


@given(rows, st.randoms(use_true_random=False))
def test_order_never_matters_and_one_worse_kernel_is_always_found(baseline, random):
    shuffled = random.sample(baseline, len(baseline))
    assert compare(baseline, shuffled).sections() == []
    if shuffled:
        shuffled[0] = replace(shuffled[0], spill_bytes=shuffled[0].spill_bytes + 35)
        assert len(compare(baseline, shuffled).worse) == 1


@pytest.mark.parametrize(
    ("policy", "warps", "spill", "is_held"),
    [
        ("spill", 32, 64, True),
        ("always", 32, 0, True),
        ("stock", 32, 64, True),
        ("spill", 16, 64, False),
        ("spill", 32, 0, False),
        ("spill:512", 32, 64, False),
        ("never", 32, 64, False),
    ],
)
def test_too_many_warps_for_the_large_mode_is_told_from_the_fields(policy, warps, spill, is_held):
    """At SIMD16 a work-group of the large mode holds 32 warps."""
    held = plain_row("k", spill, policy=policy, simd=16, builds=[], num_warps=2 * warps)
    assert ("too many warps" in note_of(held)) == is_held
