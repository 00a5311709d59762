"""What the gate takes for worse, on rows that are written out here."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.explained import gated as compare
from support.explained import plain_row
from triton_grf._compat.capture.labels import body_digest
from triton_grf._report.gate.kernels import kernels_of
from triton_grf._report.gate.verdict import failures, passes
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


def coded(*blocks, found=()):
    line = {"file": "k.py", "line": 1, "text": ""}
    code = {**line, "form": "2D block", "lane_bytes": None, "instructions": 1, "in_loop": False}
    lines = [{**code, "operation": operation} for operation in blocks]
    return row(
        has_dpas=True,
        machine_code={"occupancy_percent": 100, "occupancy_limit": None, "lines": lines},
        findings=[{**line, "kind": kind, "advice": ""} for kind in found],
    )


def test_losing_a_part_of_the_block_io_or_of_the_dpas_is_worse():
    whole = coded("load", "store", "prefetch")
    assert complaints([whole], [coded("load", "store")]) == []
    for kept in ("load", "store"):
        assert complaints([whole], [coded(kept, "prefetch")]) == ["has lost 2D block IO"]
    assert complaints([coded()], [coded(found=["no-dpas"])]) == [
        "has a dot that no longer uses DPAS"
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_worse"),
    [
        ([], ["scattered-access"], True),
        (["scattered-access"], ["scattered-access"] * 2, True),
        (["scattered-access"], ["emulated-division"], True),
        (["no-dpas"], ["no-dpas", "low-occupancy"], True),
        (["scattered-access"], [], False),
        # The report had left these out, for a graver one.
        (["no-dpas"], ["no-block-io"], False),
        (["no-block-io"], ["layout-change"], False),
    ],
)
def test_a_new_finding_is_worse(old, new, is_worse):
    expected = [f"has a new finding, {new[-1]}"] if is_worse else []
    assert complaints([coded(found=old)], [coded(found=new)]) == expected


def test_code_that_a_log_lacks_is_pointed_out_and_code_that_could_not_be_read_fails():
    logged = compare([coded("load")], [row(has_dpas=True)])
    assert logged.passes and logged.notes[0].startswith("this report lacks findings")
    assert compare([coded()], [coded()]).notes == []
    assert "could not be read" in compare([coded()], [row(has_dpas=True, findings=[])]).not_compared


@pytest.mark.parametrize("change", [{"warps": 1}, {"block": 4096}])
def test_a_launch_with_other_warps_or_blocks_is_compared_with_the_earlier_one(change):
    was = "(before: WIDTH=1, BLOCK=64, num_warps=4)"
    assert complaints([row()], [row(spill=64, **change)]) == [f"spills 64 B, was none {was}"]
    assert complaints([row()], [row(), row(spill=64, **change)]) == []
    [line] = compare([row()], [row(**change)]).changed
    assert line.endswith(f"clean {was}")


def test_of_several_launches_the_most_alike_is_taken_and_then_the_one_of_the_same_rank():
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


def test_a_config_is_itself_whatever_a_heuristic_derives_from_it():
    def sized(block, even, spill=0):
        texts = dict.fromkeys(("specialization", "constants"), f"BLOCK={block}, EVEN={even}")
        return config(block, spill, tuned=["BLOCK", "EVEN"], derived=["EVEN"], **texts)

    assert complaints([sized(8, True), sized(64, True)], [sized(8, True), sized(64, False, 9)])


def built_with(constants, spill=0, **others):
    return row(spill=spill, specialization=f"x: *fp32, {constants}", constants=constants, **others)


def test_a_config_with_other_warps_is_compared_with_its_earlier_self():
    baseline = [config(64), config(128)]
    assert complaints(baseline, [config(64), config(128, 500, warps=1)])
    assert complaints(baseline, [config(64, warps=8), config(128, warps=8)]) == []
    assert complaints(baseline, [*baseline, config(128, 500, warps=1)]) == []


@pytest.mark.parametrize("tuning", [{}, {"autotuned": True, "tuned": ["BLOCK"]}], ids=str)
def test_a_new_constant_cannot_hide_a_spill_behind_its_other_value(tuning):
    baseline = [built_with("BLOCK=64", **tuning)]
    clean, spilling = (built_with(f"BIAS={n}, BLOCK=64", 64 * n, **tuning) for n in (0, 1))
    assert complaints(baseline, [clean, spilling]) == ["spills 64 B, was none"]
    assert complaints(baseline, [clean, replace(spilling, spill_bytes=0)]) == []


def test_tuned_constants_with_the_same_values_are_renamed_in_their_order():
    def tiles(m, n, spills):
        shapes = zip([(32, 64), (64, 128), (128, 32)], spills, strict=True)
        tuning = {"autotuned": True, "tuned": [m, n]}
        return [built_with(f"{m}={a}, {n}={b}", spill, **tuning) for (a, b), spill in shapes]

    baseline = tiles("BLOCK_M", "BLOCK_N", [0, 0, 0])
    assert complaints(baseline, tiles("ROWS", "COLUMNS", [0, 0, 0])) == []
    assert len(complaints(baseline, tiles("ROWS", "COLUMNS", [0, 64, 0]))) == 1


def test_a_launch_that_changed_cannot_hide_behind_one_that_is_as_like_it():
    assert complaints([row()], [row(block=32), row(block=4096, spill=9)])
    assert complaints([row(), row(block=8192, spill=9)], [row(block=4096, spill=9)])


def test_a_baseline_that_lacks_a_device_or_matches_nothing_fails():
    assert "No kernel matches the baseline" in compare([row()], [row(device="pvc")]).verdict()
    assert "No kernel matches the baseline" in compare([], [row()]).verdict()
    assert "The baseline lacks pvc" in compare([row()], [row(), row(device="pvc")]).not_compared


def test_a_kernel_is_known_by_its_name_or_else_by_its_body():
    old = [row("j", body="1"), row("k", body="2")]
    assert compare(old, [old[0], row("l", body="2"), row("m", 64, body="3")]).passes
    assert compare(old, [old[0], row("l", body="3")]).worse == ["k on bmg: no longer launched"]
    assert complaints(old, [old[0], row("l", 64, body="2"), row("k", body="3")])
    assert complaints(old, [old[0], row("l", body="2"), row("k", 64, body="3")])


def test_in_a_released_baseline_a_kernels_parameters_stand_for_its_body():
    old = [row("j"), row("k")]
    assert compare(old, [row("j", body="1"), row("l", body="2")]).passes
    assert complaints(old, [row("j", body="1"), row("l", 64, body="2")])
    other = row("l", body="2", specialization="y: *fp32", constants="")
    assert not compare(old, [row("j", body="1"), other]).passes


def test_a_baseline_does_not_name_the_checkouts_folder():
    rows = [row(body="1", source=f"/home/me/checkout/{name}:3") for name in ("ops.py", "a/ops.py")]
    assert [kernel.file for kernel in kernels_of(rows)] == ["ops.py", "a/ops.py"]


def test_functions_of_one_name_in_two_files_are_two_kernels():
    first, second = (row(body="1", source=f"/home/me/{name}/ops.py:3") for name in "ab")
    assert compare([first, second], [first, second]).passes
    [line] = compare([first, second], [first]).worse
    assert line.endswith("/ops.py on bmg: no longer launched") and "home" not in line


def test_inductors_kernels_of_one_name_are_told_apart_by_their_bodies_and_not_by_their_numbers():
    def numbered(*kernels):
        pairs = enumerate(kernels)
        return [row(f"triton_red_fused_sum_{n}", spill, body=body) for n, (body, spill) in pairs]

    old = numbered(("a", 0), ("b", 64), ("c", 0))
    assert complaints(old, numbered(("b", 64), ("a", 0), ("d", 0))) == []
    assert complaints(old, numbered(("b", 0), ("a", 64), ("d", 0))) == ["spills 64 B, was none"]


def test_a_body_is_the_same_under_other_names_comments_and_layout():
    def digest(text):
        return body_digest(f"def {text}")

    plain = digest("f(x, y):\n tl.store(y, tl.load(x) + 1)")
    assert plain == digest("g(a, b, c=0):\n 'Adds.'\n tl.store(\n b, tl.load(a) + 1)  # one")
    others = ("y, tl.load(x) + 2", "y, tl.load(x) - 1", "y, tl.load(y) + 1", "y, tl.exp(x) + 1")
    assert plain not in {digest(f"f(x, y):\n tl.store({text})") for text in others}


def test_a_failure_is_never_summed_up_as_no_worse():
    unfinished = compare([row(), row("j")], [row()], is_complete=False)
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
    assert compare([row(triton="3.7.0")], [row(compiler="IGC 2", triton="3.8.0")]).notes[:2] == [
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
    assert dict(compare(baseline, shuffled).sections()).keys() <= {"Notes"}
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
