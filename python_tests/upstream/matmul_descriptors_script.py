"""Executes the TMA form under TRITON_INTERPRET=1, and prints each case's traceback as JSON."""

import json
import traceback
from functools import partial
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
TILES = {"16bit": (*MAIN, *(_tiles.Tile("tma", 16, n, 16, 4, 2) for n in (16, 48)))}
SIZES = [3, 0, 18, -1, 9]


def check(a, b, d, answer, fields, listed, used=1, **inputs):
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
        assert launches[0].fixed["consts"].B_ACCESS.value == used
        assert_matches(d.view, answer(exact(bias)))
        assert d.is_intact()


def check_regular(by_columns, fence=16, m=24, **expected):
    values = whole(2, m, 40, **KIND), whole(40, 40, **KIND), whole(2, m, 40, **KIND)
    a, b, d = (Fenced(*pair, fence) for pair in zip(values, by_columns, strict=True))
    check(a.view, b.view, d, lambda bias: exact(a.view) @ exact(b.view) + bias, {}, **expected)


def check_grouped(ragged, a_by_columns, listed, used=1):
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


def check_named(name, m, n, k):
    a, b, bias = whole(m, k, **KIND), whole(n, k, **KIND).T, whole(n, **KIND)
    d = Fenced(torch.full((m, n), torch.nan, **KIND))
    plan = plan_for(a, b, d.view, Epilogue.BIAS)
    (algorithm,) = (one for one in plan.algorithms() if one.name == name)
    plan.execute(a, b, d.view, bias=bias, algorithm=algorithm)
    assert_matches(d.view, exact(a) @ exact(b) + exact(bias))
    assert d.is_intact()


TMA = list(FORMS[:1])
BY_ROWS = (False, False, False)
CASES = {
    "row-major": partial(check_regular, BY_ROWS, listed=TMA),
    "column-major a and d": partial(check_regular, (True, False, True), listed=TMA),
    "column-major b": partial(check_regular, (False, True, False), listed=TMA),
    "one row": partial(check_regular, BY_ROWS, m=1, listed=TMA),
    "misaligned address": partial(check_regular, BY_ROWS, fence=4, listed=TMA, used=0),
    "misaligned strides": partial(check_regular, BY_ROWS, fence=1, listed=[]),
    "ragged m": partial(check_grouped, "m", False, TMA),
    "ragged m, column-major a": partial(check_grouped, "m", True, []),
    "ragged k, column-major a": partial(check_grouped, "k", True, TMA, used=3),
    "ragged k": partial(check_grouped, "k", False, []),
    "ragged batch": partial(check_grouped, "batch", False, TMA),
    "tail of smaller tiles": check_tail,
    "a strip": partial(check_named, "tma_16x48x16", 20, 88, 40),
    "split along k": partial(check_named, "tma_16x16x16_split2", 5, 16, 72),
}


def failure_of(case):
    try:
        case()
    except Exception:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    # Three cores, so that each persistent program takes several tiles.
    backend = _backend.Backend("cuda", torch.device("cpu"), "sm_70", 3)
    with (
        mock.patch.object(_backend, "_cpu_backend", lambda: backend),
        mock.patch.dict(_tiles._NVIDIA.tiles, TILES),
    ):
        print(json.dumps({name: failure_of(case) for name, case in CASES.items()}))
