"""Executes the form that needs NVIDIA's TMA. Set TRITON_INTERPRET=1."""

from unittest import mock

import torch

from support.kernel_runs import recorded_launches
from support.matmul_cases import (
    Fenced,
    assert_matches,
    exact,
    grouped_answer,
    grouped_operands,
    plan_for,
    whole,
)
from triton_grf_kernels import Epilogue, _backend
from triton_grf_kernels._matmul import tiles as _tiles

# The interpreter's bf16 dot is wrong.
KIND = {"dtype": torch.float16}
FORMS = ("tma", "pointer")
MAIN = [_tiles.Tile(form, 16, 32, 16, 4, 2, persistent=form == "tma") for form in FORMS]
TILES = {"16bit": (*MAIN, _tiles.Tile("tma", 16, 16, 16, 4, 2))}
SIZES = [3, 0, 18, -1, 9]


def check(a, b, d, answer, fields, listed, used=None, **inputs):
    """`listed` are the forms that the plan must offer, and `used` their kernels' ACCESS."""
    bias = whole(d.view.shape[-1], **KIND)
    plan = plan_for(a, b, d.view, Epilogue.BIAS, **fields)
    whole_runs = [one for one in plan.algorithms(max_workspace_bytes=0) if one._tail is None]
    algorithms = {one._tile.form: one for one in whole_runs if one._tile in MAIN}
    assert [form for form in FORMS[:1] if form in algorithms] == listed
    for form in listed:
        with recorded_launches() as launches:
            d.view.fill_(torch.nan)
            plan.execute(a, b, d.view, bias=bias, algorithm=algorithms[form], **inputs)
        assert launches[0].fixed["B_ACCESS"] == (FORMS.index(form) + 1 if used is None else used)
        assert_matches(d.view, answer(exact(bias)))
        assert d.is_intact()


def check_regular(by_columns, fence=16, m=24, **expected):
    values = whole(2, m, 40, **KIND), whole(40, 40, **KIND), whole(2, m, 40, **KIND)
    a, b, d = (Fenced(*pair, fence) for pair in zip(values, by_columns, strict=True))
    check(a.view, b.view, d, lambda bias: exact(a.view) @ exact(b.view) + bias, {}, **expected)


def check_grouped(ragged, a_by_columns, listed, used=None):
    sizes = [1, 2] if ragged == "batch" else SIZES
    a, b, shape = grouped_operands(ragged, len(sizes), 40, 40, 40, **KIND)
    a, b = Fenced(a, a_by_columns).view, Fenced(b).view
    check(
        a,
        b,
        Fenced(whole(*shape, **KIND)),
        lambda bias: grouped_answer(exact(a), exact(b), sizes, ragged, bias),
        {"groups": len(sizes), "ragged": ragged},
        listed,
        used,
        group_sizes=torch.tensor(sizes, dtype=torch.int32),
    )


def check_tail():
    a, b, bias = whole(16, 40, **KIND), whole(40, 120, **KIND), whole(120, **KIND)
    d = Fenced(torch.full((16, 120), torch.nan, **KIND))
    plan = plan_for(a, b, d.view, Epilogue.BIAS)
    algorithm = next(one for one in plan.algorithms() if one.name.endswith("_then_16x16"))
    with recorded_launches() as launches:
        plan.execute(a, b, d.view, bias=bias, algorithm=algorithm)
    assert [launch.fixed["tiles_n"] for launch in launches] == [3, 2]
    assert_matches(d.view, exact(a) @ exact(b) + exact(bias))
    assert d.is_intact()


# Three cores, so that each persistent program takes several tiles.
backend = _backend.Backend("cuda", torch.device("cpu"), "sm_70", 3)
with (
    mock.patch.object(_backend, "_cpu_backend", lambda: backend),
    mock.patch.dict(_tiles._NVIDIA.tiles, TILES),
):
    tma = list(FORMS[:1])
    for layout in ((False, False, False), (True, False, True), (False, True, False)):
        check_regular(layout, listed=tma)
    check_regular((False,) * 3, m=1, listed=tma)
    check_regular((False,) * 3, fence=4, listed=tma, used=0)
    check_regular((False,) * 3, fence=1, listed=[])
    check_grouped("m", False, tma)
    check_grouped("m", True, [])
    check_grouped("k", True, tma, used=3)
    check_grouped("k", False, [])
    check_tail()
    check_grouped("batch", False, tma)
