"""The three ragged modes."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from support.kernel_runs import captured, recorded_launches
from support.matmul_cases import (
    Fenced,
    assert_matches,
    exact,
    grouped_answer,
    grouped_operands,
    plan_for,
    whole,
)
from triton_grf_kernels import Epilogue, grouped_matmul

MODES = pytest.mark.parametrize("ragged", ["m", "k", "batch"])


def on(device, sizes, dtype=torch.int32):
    return torch.tensor(sizes, dtype=dtype, device=device)


def check_plan(device, ragged, sizes, shape, *, sizes_dtype=torch.int32, every_algorithm=False):
    """The answer, over old memory, in one launch, with nothing outside the operands touched."""
    a, b, d_shape = grouped_operands(ragged, len(sizes), *shape, device=device)
    # The layout of a weight gradient, which is what "k" is for.
    a, b = Fenced(a, by_columns=ragged == "k").view, Fenced(b).view
    d, bias = Fenced(whole(*d_shape, device=device)), whole(shape[1], device=device)
    fields = {"groups": len(sizes), "ragged": ragged, "sizes_dtype": sizes_dtype}
    plan = plan_for(a, b, d.view, Epilogue.BIAS, **fields)
    answer = grouped_answer(exact(a), exact(b), sizes, ragged, exact(bias))
    inputs = {"bias": bias, "group_sizes": on(device, sizes, sizes_dtype)}
    for algorithm in plan.algorithms() if every_algorithm else [None]:
        with recorded_launches() as launches:
            plan.execute(a, b, d.view.fill_(torch.nan), algorithm=algorithm, **inputs)
        assert len(launches) == (plan.default_algorithm.name != "reference" and answer.numel() > 0)
        assert_matches(d.view, answer)
        assert d.is_intact()


@MODES
@pytest.mark.parametrize(
    "sizes",
    [
        [16, 21],
        [0, 1, 0, 0, 33, 3, 0],
        [2, 1],
        [0, 0],
        [],
        [30, 30, 30],
        [-5, 3, -(2**31), 1],
        [1, 2**31 - 1, 2**31 - 1, 2],
    ],
    ids=str,
)
def test_sizes_good_and_bad(either, ragged, sizes):
    check_plan(either, ragged, sizes, (37, 35, 37))


@MODES
def test_sizes_of_64_bits_do_not_wrap(either, ragged):
    sizes = [2, 3 - 2**32, 2**32 + 1, 2**63 - 1, 2**63 - 1]
    check_plan(either, ragged, sizes, (37, 35, 37), sizes_dtype=torch.int64)


@MODES
@settings(max_examples=15)
@given(sizes=st.lists(st.integers(-2, 24), max_size=6), shape=st.tuples(*[st.integers(0, 40)] * 3))
def test_any_sizes_and_shape(device, ragged, sizes, shape):
    check_plan(device, ragged, sizes, shape)


@MODES
def test_k_of_zero_gives_zeros(either, ragged):
    a, b, shape = grouped_operands(ragged, 2, 9, 7, 0, device=either)
    d = torch.full(shape, torch.nan, dtype=a.dtype, device=either)
    plan_for(a, b, d, groups=2, ragged=ragged).execute(a, b, d, group_sizes=on(either, [4, 5]))
    assert not d.any()


@MODES
def test_a_nan_stays_in_its_group(either, ragged):
    a, b, _ = grouped_operands(ragged, 2, 9, 9, 9, device=either)
    answer = grouped_answer(exact(a), exact(b), [2, 1], ragged)
    (a.T if ragged == "k" else a)[2:] = torch.nan
    b[1 if ragged == "m" else 2 :] = torch.nan
    answer[1 if ragged == "k" else 2] = torch.nan
    result = grouped_matmul(a, b, on(either, [2, 1]), ragged=ragged)
    torch.testing.assert_close(exact(result), answer, equal_nan=True)


def test_many_groups(device):
    check_plan(device, "m", [0, 1, 0, 2] * 75, (230, 8, 8))


@pytest.mark.parametrize("ragged", ["m", "k"])
def test_a_specialised_kernel(device, ragged):
    check_plan(device, ragged, [70, 0, 3, 65], (160, 96, 160))


@MODES
def test_every_algorithm(gpu, ragged):
    sizes = [2, 0, 1] if ragged == "batch" else [300, 0, 1, 129, -4, 128, 257]
    check_plan(gpu, ragged, sizes, (904, 2312, 904), every_algorithm=True)


@MODES
@pytest.mark.parametrize("per_tensor", [False, True])
def test_scales(either, ragged, per_tensor):
    sizes = [1, 0, 2] if ragged == "batch" else [7, 0, 10]
    a, b, _ = grouped_operands(ragged, 3, 20, 11, 19, dtype=torch.int8, device=either)
    shapes = ((1,), ()) if per_tensor else ((20,), (3, 11) if ragged == "m" else (11,))
    a_scale, b_scale = (2.0 ** torch.randint(-3, 4, shape, device=either) for shape in shapes)
    result = grouped_matmul(
        a, b, on(either, sizes), ragged=ragged, a_scale=a_scale, b_scale=b_scale
    )
    columns = torch.atleast_1d(exact(b_scale)).unsqueeze(-2)
    scaled = exact(a) * exact(a_scale)[:, None], exact(b) * columns
    assert result.dtype == torch.bfloat16
    assert_matches(result, grouped_answer(*scaled, sizes, ragged))


def test_c_and_aux_in_a_grouped_plan(either):
    a, b, shape = grouped_operands("m", 2, 20, 9, 9, device=either)
    c = whole(*shape, device=either)
    d, aux = torch.full_like(c, torch.nan), torch.full_like(c, torch.nan)
    plan = plan_for(a, b, d, Epilogue.GELU_AUX, c, groups=2, alpha=0.5, beta=2)
    plan.execute(a, b, d, c=c, aux=aux, group_sizes=on(either, [3, 14]))
    before = grouped_answer(exact(a), exact(b), [3, 14], "m") / 2
    before[:17] += 2 * exact(c)[:17]
    assert_matches(aux, before)
    assert_matches(d, torch.nn.functional.gelu(before, approximate="tanh"), "gelu")


@pytest.mark.parametrize(
    ("ragged", "bias_shape", "activation"),
    [
        ("m", (3, 11), "gelu"),
        ("m", (11,), None),
        ("k", (3, 11), "silu"),
        ("k", (11,), "relu"),
        ("batch", (11,), "gelu"),
    ],
)
def test_gradients(either, ragged, bias_shape, activation):
    sizes = [1, 0, 2] if ragged == "batch" else [7, 0, 10]
    a, b, shape = grouped_operands(ragged, 3, 20, 11, 19, dtype=torch.float32, device=either)
    ours = [x.requires_grad_() for x in (a / 8, b, torch.randn(bias_shape, device=either))]
    theirs = [exact(x).requires_grad_() for x in ours]
    result = grouped_matmul(
        *ours[:2], on(either, sizes), ragged=ragged, bias=ours[2], activation=activation
    )
    answer = grouped_answer(*theirs[:2], sizes, ragged, theirs[2], activation)
    weights = torch.randn(shape, device=either)
    found = result, *torch.autograd.grad(result, ours, weights)
    wanted = answer, *torch.autograd.grad(answer, theirs, exact(weights))
    torch.testing.assert_close([exact(x) for x in found], list(wanted), rtol=1e-5, atol=1e-5)


@MODES
def test_graph_replay_follows_the_sizes(gpu, ragged):
    a, b, _ = grouped_operands(ragged, 3, 512, 256, 512, device=gpu)
    sizes = on(gpu, [1, 1, 1])
    replay, result = captured(gpu, lambda: grouped_matmul(a, b, sizes, ragged=ragged))
    for now in ([200, 12, 300], [0, 2, 0]):
        sizes.copy_(torch.tensor(now))
        replay()
        assert_matches(result, grouped_answer(exact(a), exact(b), now, ragged))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"ragged": "n"}, ValueError, "ragged must be 'm' or 'k' or 'batch'"),
        ({"ragged": "k"}, ValueError, r"must be \[M, K\] and \[K, N\]"),
        ({"group_sizes": torch.ones(3).int()}, ValueError, r"\[3, K, N\]"),
        ({"group_sizes": torch.ones(2)}, TypeError, "group_sizes must be torch.int32"),
        ({"group_sizes": torch.ones(2, 1).int()}, ValueError, r"shape \(G,\)"),
        ({"group_sizes": torch.ones(5000).int()}, ValueError, "0 to 4096 groups"),
        ({"a_scale": torch.ones(4)}, TypeError, "scales need int8 or fp8"),
        ({"bias": torch.ones(3, 6)}, ValueError, r"bias must have shape \(2, 6\)"),
        ({"bias": torch.ones(2, 6), "ragged": "batch"}, ValueError, "share one bias"),
    ],
)
def test_bad_arguments(device, change, error, words):
    given = {"a": torch.ones(4, 5), "b": torch.ones(2, 5, 6), "group_sizes": on("cpu", [1, 3])}
    given = {k: v.to(device) if torch.is_tensor(v) else v for k, v in {**given, **change}.items()}
    with recorded_launches() as launches, pytest.raises(error, match=words):
        grouped_matmul(**given)
    assert not launches
