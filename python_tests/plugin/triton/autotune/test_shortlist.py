"""Ranking configs with no GPU, and `top:N`."""

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support.null_driver import Pointer
from support.tuning import (
    ASSERTS,
    HEAVY,
    MEDIUM,
    SMALL,
    VARIABLE,
    Tuned,
    building_threads,  # noqa: F401
    drops,
    logged_records,  # noqa: F401
    offline_xpu,  # noqa: F401
)
from triton_grf._core import settings
from triton_grf._native.ranking import Cost, order


@triton.heuristics({"BLOCK": lambda args: 64 * args["SCALE"]})
@triton.jit
def row_sums(x, lengths, y, SCALE: tl.constexpr, BLOCK: tl.constexpr):
    tl.static_assert(SCALE != 2)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, tl.load(lengths + tl.program_id(0)), BLOCK):
        total += tl.load(x + start + tl.arange(0, BLOCK))
    tl.store(y + tl.program_id(0), tl.sum(total))


NARROW, WIDE, REFUSED = ({"SCALE": scale, "num_warps": 1} for scale in (1, 16, 2))
DATA = torch.empty(8, device="meta")


def shortlist(lengths, **options):
    options = {"device": "B60", "grid": (4,), "configs": [NARROW, REFUSED, WIDE], **options}
    return triton_grf.shortlist(row_sums, args=(DATA, lengths, DATA), **options)


def test_the_ranks_follow_the_problem_size_and_the_builds_serve_every_size(threads):
    long, short = (torch.full((4,), length, dtype=torch.int32) for length in (65536, 64))
    best = shortlist(long, top=1)
    assert best == [WIDE] and best.note is None
    assert [(each.config, each.rank) for each in best.ranked] == [
        (WIDE, 1),
        (NARROW, 2),
        (REFUSED, None),
    ]
    assert best.ranked[-1].error.startswith("CompileTimeAssertionFailure")
    assert str(best).splitlines()[2].split() == "1 SCALE=16, num_warps=1 128 none kept".split()
    built = len(threads)
    assert shortlist(short) == [NARROW, WIDE] and len(threads) == built

    assert shortlist(long, grid=(0,)).note.endswith("the grid is empty")
    unread = shortlist(long.to("meta"), top=1)
    assert unread == [NARROW, WIDE] and "could not be read" in unread.note in str(unread)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "H100 please"}, "unknown device"),
        ({"device": "sm_90"}, "only for Intel's GPUs"),
        ({"configs": []}, "no configs to rank"),
        ({"configs": NARROW}, "must be a list"),
        ({"configs": triton.Config(NARROW)}, "must be a list"),
        ({"device": None}, "unknown device"),
        ({"configs": [{"SCALE": 1, "num_warps": 3}]}, "builds for B60: AssertionError"),
        ({"configs": [{"SCALE": 1, "num_warps": 64}]}, "a work-group holds 32 warps|unsupported"),
        ({"grid": (-4,)}, "is no grid"),
        ({"grid": lambda meta: (meta["SCAEL"],)}, "no value is named 'SCAEL'"),
        ({"top": 0}, "top is 0"),
        ({"configs": [{"SCALE": 1, "SCAEL": 2}]}, "takes no SCAEL"),
        ({"configs": [REFUSED]}, "no config of row_sums builds"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(triton_grf.InputError, match=message):
        shortlist(DATA.int(), **{"configs": [NARROW], **options})


def test_stages_tie_heavy_spillers_come_last_and_a_doubt_leaves_only_the_spills():
    costs = [Cost(9, 0, None), Cost(8, 0, None), Cost(7, 0, None), Cost(10, 64, None)]
    assert order(costs, "abaa") == ([0, 2, 1, 3], None)
    assert order([Cost(1, 2048, None), Cost(9, 0, None), Cost(2, 64, None)], "abc")[0] == [2, 1, 0]
    assert order([Cost(1, 64, None), Cost(9, 0, "why")], "ab") == ([1, 0], "why")


def test_top_has_only_the_best_timed_and_logs_the_rest(monkeypatch, records):
    monkeypatch.setenv(VARIABLE, "top:2")
    tuned = Tuned([HEAVY, MEDIUM, ASSERTS, SMALL])()
    assert tuned.kept == [MEDIUM, SMALL] and HEAVY not in tuned.tuner.configs_timings
    assert drops(records) == {str(HEAVY): "ranked 3 of 3 by the cost model"}


def test_a_failure_to_rank_leaves_every_config(monkeypatch):
    monkeypatch.setenv(VARIABLE, "top:1")
    tuner = Tuned([SMALL, MEDIUM]).tuner
    calls = []

    def grid(meta):
        calls.append(meta)
        return (1 // (len(calls) > 1),)

    with pytest.warns(RuntimeWarning, match="could not be ranked: ZeroDivisionError"):
        tuner[grid](Pointer())
    assert list(tuner.configs_timings) == [SMALL, MEDIUM]


@pytest.mark.parametrize(
    ("typed", "count"), [("top:8", 8), (" 'TOP: 08' ", 8), ("top=3", 3), ("prune", None)]
)
def test_top_is_read_as_people_type_it(monkeypatch, typed, count):
    monkeypatch.setenv(VARIABLE, typed)
    assert settings.shortlist_size() == count


@pytest.mark.parametrize("typed", ["top", "top:0", "top:-1", "top:2.5", "top:N"])
def test_a_top_with_no_count_is_refused(monkeypatch, typed):
    monkeypatch.setenv(VARIABLE, typed)
    with pytest.raises(triton_grf.InputError, match="as in top:8"):
        settings.validate()
