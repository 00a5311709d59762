"""What a regular plan computes."""

import contextvars
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from support.kernel_runs import ON_HARDWARE, recorded_launches
from support.matmul_cases import ACTIVATIONS, Fenced, assert_matches, exact, plan_for, whole
from triton_grf_kernels import Epilogue, MatmulPlan, matmul
from triton_grf_kernels._backend import backend_of
from triton_grf_kernels._matmul.tiles import fp8_dtypes

TRANSPOSITIONS = list(itertools.product((False, True), repeat=3))


def nans(*shape, like):
    return torch.full(shape, torch.nan, dtype=like.dtype, device=like.device)


def fp8_of(device):
    formats = fp8_dtypes(backend_of(device))
    if not formats:
        pytest.skip("this GPU has no fp8")
    return formats[:2]


def test_there_are_twelve_epilogues():
    assert len(Epilogue) == 12


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("epilogue", Epilogue)
def test_epilogues(either, dtype, epilogue):
    kind = {"dtype": dtype, "device": either}
    a, b, c = whole(35, 45, **kind), whole(45, 37, **kind), whole(35, 37, **kind)
    d, aux, bias = nans(35, 37, like=a), nans(35, 37, like=a), whole(37, **kind)
    plan_for(a, b, d, epilogue, c, alpha=0.125, beta=-0.5).execute(
        a,
        b,
        d,
        c=c,
        bias=bias if epilogue.has_bias else None,
        aux=aux if epilogue.has_aux else None,
    )
    before = exact(a) @ exact(b) / 8 - exact(c) / 2 + exact(bias) * epilogue.has_bias
    assert_matches(d, ACTIVATIONS[epilogue.activation](before), epilogue.activation)
    if epilogue.has_aux:
        assert_matches(aux, before)


@pytest.mark.parametrize("by_columns", TRANSPOSITIONS)
def test_transpositions_and_leading_strides(either, by_columns):
    values = (
        whole(19, 70, device=either),
        whole(70, 33, device=either),
        whole(19, 33, device=either),
    )
    a, b, d = (Fenced(*pair, fence=3) for pair in zip(values, by_columns, strict=True))
    plan_for(a.view, b.view, d.view).execute(a.view, b.view, d.view)
    assert_matches(d.view, exact(values[0]) @ exact(values[1]))
    assert d.is_intact()


def test_no_stride_need_be_one(either):
    a, b, d = (whole(40, 60, device=either)[::2, ::3] for _ in range(3))
    assert_matches(plan_for(a, b, d).execute(a, b, d), exact(a) @ exact(b))


@pytest.mark.parametrize(
    "batches", [((3,), (3,)), ((3,), ()), ((), (3,)), ((1,), (3,)), ((3,), (1,))]
)
def test_batches_broadcast(either, batches):
    a, b = whole(*batches[0], 17, 40, device=either), whole(*batches[1], 40, 33, device=either)
    c, d = whole(1, 33, device=either).expand(3, 17, 33), nans(3, 17, 33, like=a)
    plan_for(a, b, d, c=c, beta=2).execute(a, b, d, c=c)
    assert_matches(d, exact(a) @ exact(b) + 2 * exact(c))


def test_c_may_be_d_and_is_not_read_when_beta_is_zero(either):
    a, b, d = (whole(20, 20, device=either) for _ in range(3))
    answer = exact(a) @ exact(b)
    accumulated = answer + exact(d)
    assert_matches(plan_for(a, b, d, c=d, beta=1).execute(a, b, d, c=d), accumulated)
    assert_matches(plan_for(a, b, d, c=d).execute(a, b, d, c=nans(20, 20, like=a)), answer)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 5, 3), (5, 0, 3), (5, 3, 0), (1, 1, 1), (1, 70, 1)])
def test_empty_and_single_dimensions(either, m, n, k):
    a, b, bias = whole(m, k, device=either), whole(k, n, device=either), whole(n, device=either)
    d = nans(m, n, like=a)
    plan_for(a, b, d, Epilogue.BIAS).execute(a, b, d, bias=bias)
    assert_matches(d, exact(a) @ exact(b) + exact(bias))


def distinct(plan):
    """All the algorithms. The CPU device builds slowly, so there: each form, whole and split."""
    if ON_HARDWARE:
        return plan.algorithms()
    kinds = {(one.name.split("_")[0], "split" in one.name): one for one in plan.algorithms()[::-1]}
    return list(kinds.values())


def run_every_algorithm(
    device, shape, by_columns, dtype=torch.bfloat16, fence=32, pick=distinct, **fields
):
    """The names of the algorithms, all of which gave the answer and left the fences alone."""
    batch, m, n, k = shape
    kind = {"dtype": dtype, "device": device}
    values = whole(batch, m, k, **kind), whole(k, n, **kind)
    a, b = (Fenced(*pair, fence).view for pair in zip(values, by_columns, strict=False))
    bias = whole(n, **kind)
    d, aux = (Fenced(nans(batch, m, n, like=a), by_columns[2], fence) for _ in range(2))
    plan = plan_for(a, b, d.view, Epilogue.BIAS_SILU_AUX, alpha=1 / 16, **fields)
    before = exact(a) @ exact(b) / 16 + exact(bias)
    for algorithm in pick(plan):
        d.view.fill_(torch.nan)
        aux.view.fill_(torch.nan)
        plan.execute(a, b, d.view, bias=bias, aux=aux.view, algorithm=algorithm)
        assert_matches(aux.view, before)
        assert_matches(d.view, ACTIVATIONS["silu"](before), "silu")
        assert d.is_intact() and aux.is_intact(), algorithm
    return [algorithm.name for algorithm in plan.algorithms()]


def test_every_tile_masks_its_tails(device):
    shape, by_columns = (2, 264, 160, 96), (False, True, False)
    assert len(run_every_algorithm(device, shape, by_columns, pick=MatmulPlan.algorithms)) >= 2


@pytest.mark.parametrize("by_columns", TRANSPOSITIONS if ON_HARDWARE else TRANSPOSITIONS[::7])
def test_every_algorithm_in_every_layout(device, by_columns):
    # More tiles than cores, so that a persistent program takes several.
    shape = (3, 1032, 1288, 200) if ON_HARDWARE else (2, 288, 160, 96)
    run_every_algorithm(device, shape, by_columns)


@pytest.mark.parametrize(
    ("dtype", "tf32"), [(torch.float16, False), (torch.float32, False), (torch.float32, True)]
)
def test_every_algorithm_of_the_other_floats(device, dtype, tf32):
    k = 1000 if ON_HARDWARE else 48
    run_every_algorithm(device, (2, 136, 272, k), (False, True, False), dtype, tf32=tf32)


def test_every_algorithm_takes_a_misaligned_address(device):
    # The strides are aligned, so the descriptor forms are listed.
    run_every_algorithm(device, (2, 264, 264, 72), (False, False, False), fence=4)


def test_no_algorithm_writes_past_a_row_that_ends_between_16_byte_pieces(device):
    rows = 2048 if ON_HARDWARE else 48
    a = whole(rows, 512, dtype=torch.bfloat16, device=device)
    b = whole(2051, 512, dtype=torch.bfloat16, device=device).T
    buffer = nans(rows, 2056, like=a)
    plan = plan_for(a, b, buffer[:, :2051])
    for algorithm in distinct(plan):
        plan.execute(a, b, buffer[:, :2051], algorithm=algorithm)
        assert buffer[:, 2051:].isnan().all(), algorithm
    assert_matches(buffer[:, :2051], exact(a) @ exact(b))


@pytest.mark.parametrize(("m", "n", "k"), [(40, 96, 16), (40, 16, 96), (40, 40, 1000)])
def test_narrow_matrices_and_widths_that_triton_cannot_prove_even(device, m, n, k):
    a, b, c = whole(m, k, device=device), whole(k, n, device=device), whole(m, n, device=device)
    plan = plan_for(a, b, c, c=c, beta=2)
    chosen = [one for one in plan.algorithms() if not one.name.startswith(("pointer", "general"))]
    for algorithm in chosen[:3] or [None]:
        d = plan.execute(a, b, nans(m, n, like=a), c=c, algorithm=algorithm)
        assert_matches(d, exact(a) @ exact(b) + 2 * exact(c))


@pytest.mark.parametrize("by_columns", TRANSPOSITIONS[::3])
def test_tiles_that_are_no_power_of_two_wide(gpu, by_columns):
    values = whole(2, 264, 200, device=gpu), whole(200, 616, device=gpu)
    a, b = (Fenced(*pair).view for pair in zip(values, by_columns, strict=False))
    bias, d = whole(616, device=gpu), Fenced(nans(2, 264, 616, like=a), by_columns[2])
    plan = plan_for(a, b, d.view, Epilogue.BIAS_RELU)
    chosen = [one for one in plan.algorithms() if one._tile.strip_n]
    assert bool(chosen) == (backend_of(gpu).arch == "sm_90")
    for algorithm in chosen:
        plan.execute(a, b, d.view.fill_(torch.nan), bias=bias, algorithm=algorithm)
        assert_matches(d.view, (exact(a) @ exact(b) + exact(bias)).relu())
        assert d.is_intact(), algorithm


@pytest.mark.parametrize("fast_accum", [False, True])
def test_long_fp8_sums_keep_their_low_bits_unless_fast_accum_is_asked_for(gpu, fast_accum):
    k = 1040 if fast_accum else 8192
    a, b = (torch.rand(272, k, device=gpu).to(fp8_of(gpu)[0]) for _ in range(2))
    d, answer = torch.empty(272, 272, dtype=torch.float16, device=gpu), exact(a) @ exact(b).T
    plan = plan_for(a, b.T, d, fast_accum=fast_accum)
    for algorithm in plan.algorithms(max_workspace_bytes=0):
        plan.execute(a, b.T, d.fill_(torch.nan), algorithm=algorithm)
        assert (exact(d) / answer - 1).abs().max() < (0.03 if fast_accum else 0.007), algorithm


def test_a_last_round_of_smaller_tiles(gpu):
    names = run_every_algorithm(gpu, (1, 200, 18952, 136), (False, True, False))
    assert any("_then_" in name for name in names) == (backend_of(gpu).arch == "sm_90")


@pytest.mark.parametrize("context", [contextvars.Context, contextvars.copy_context])
def test_a_warm_plan_can_be_a_threads_first_work(gpu, context):
    a = whole(2048, 2048, dtype=torch.bfloat16, device=gpu)
    first, second = nans(2048, 2048, like=a), nans(2048, 2048, like=a)
    plan = plan_for(a, a, first)
    plan.execute(a, a, first)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(context().run, plan.execute, a, a, second).result()
    assert torch.equal(first, second)


def test_a_skinny_product_is_split_along_k(device):
    a, b, bias = (
        whole(3, 16400, device=device),
        whole(16400, 21, device=device),
        whole(21, device=device),
    )
    plan = plan_for(a, b, nans(3, 21, like=a), Epilogue.BIAS_RELU)
    assert "split" in plan.default_algorithm.name
    for algorithm in plan.algorithms():
        if algorithm is plan.default_algorithm or algorithm.name.startswith("general"):
            # Stale sums in the workspace must not count, and some splits have no work.
            workspace = torch.full(
                (algorithm.workspace_bytes,), 255, dtype=torch.uint8, device=device
            )
            d = nans(3, 21, like=a)
            plan.execute(a, b, d, bias=bias, algorithm=algorithm, workspace=workspace)
            assert_matches(d, (exact(a) @ exact(b) + exact(bias)).relu())


def relative_error(result, answer):
    return ((exact(result) - answer).norm() / answer.norm()).item()


def test_fp32_is_fp32_unless_tf32_is_asked_for(either):
    a, b = torch.randn(30, 200, device=either), torch.randn(200, 30, device=either)
    assert relative_error(matmul(a, b), exact(a) @ exact(b)) < 1e-6
    assert relative_error(matmul(a, b, tf32=True), exact(a) @ exact(b)) < 2e-3


def test_fp32_keeps_every_bit_and_special_value(either):
    special = torch.tensor([torch.inf, -torch.inf, torch.nan, torch.finfo().max, 1e-25])
    a = torch.cat([special, torch.randn(50)])[:, None].to(either)
    b = torch.tensor([[1.0, -0.5, 0.0]], device=either)
    torch.testing.assert_close(matmul(a, b), a * b, rtol=0, atol=0, equal_nan=True)


def test_half_precision_is_summed_in_fp32(either):
    a = torch.tensor([[60000.0] * 64 + [-60000.0] * 64 + [1.0]], dtype=torch.float16, device=either)
    assert matmul(a, torch.ones_like(a).T).item() == 1


@pytest.mark.parametrize("activation", ["relu", "gelu", "silu"])
def test_activations_pass_nan_and_take_large_values(either, activation):
    a = torch.tensor([[torch.nan], [1e30], [-1e30], [-200.0]], device=either).bfloat16()
    result = matmul(a, torch.ones_like(a[:1]), activation=activation)
    torch.testing.assert_close(result, a.relu(), equal_nan=True)


def test_int8_is_exact_past_the_range_of_fp32(either):
    a = torch.randint(100, 128, (5, 2001), dtype=torch.int8, device=either)
    b = torch.randint(-128, -100, (2001, 7), dtype=torch.int8, device=either)
    c, d, bias = (
        whole(*shape, dtype=torch.int32, device=either) for shape in [(5, 7), (5, 7), (7,)]
    )
    plan = plan_for(a, b, d, Epilogue.BIAS_RELU, c, alpha=-3, beta=2)
    for algorithm in plan.algorithms():
        if ON_HARDWARE or not algorithm.name.startswith("pointer"):
            plan.execute(a, b, d.zero_(), c=c, bias=bias, algorithm=algorithm)
            assert_matches(d, -3 * exact(a) @ exact(b) + 2 * exact(c) + exact(bias))


@pytest.mark.parametrize("lengths", [(1, 1), (21, 1), (21, 35)])
@pytest.mark.parametrize("kind", ["int8", "fp8"])
def test_scales(either, kind, lengths):
    dtypes = (torch.int8, torch.int8) if kind == "int8" else fp8_of(either)
    a, b = (
        whole(21, 70, dtype=dtypes[0], device=either),
        whole(70, 35, dtype=dtypes[1], device=either),
    )
    a_scale, b_scale = (2 ** whole(n, dtype=torch.float32, device=either) for n in lengths)
    result = matmul(a, b, a_scale=a_scale, b_scale=b_scale)
    assert result.dtype == torch.bfloat16
    assert_matches(result, exact(a) @ exact(b) * exact(a_scale)[:, None] * exact(b_scale))


@pytest.mark.parametrize("kind", ["int8", "fp8"])
@pytest.mark.parametrize("b_by_columns", [False, True])
def test_every_algorithm_of_the_narrow_dtypes(device, kind, b_by_columns):
    dtype = torch.int8 if kind == "int8" else fp8_of(device)[0]
    k = 1040 if ON_HARDWARE else 144
    a, b = whole(272, k, dtype=dtype, device=device), whole(k, 144, dtype=dtype, device=device)
    b = b.T.contiguous().T if b_by_columns else b
    d, scale = torch.empty(272, 144, device=device), torch.tensor(0.25, device=device)
    plan = plan_for(a, b, d, a_scale="tensor")
    for algorithm in distinct(plan):
        plan.execute(a, b, d.fill_(torch.nan), a_scale=scale, algorithm=algorithm)
        assert_matches(d, exact(a) @ exact(b) / 4)


def test_an_fp8_result_is_scaled_saturated_and_measured(either):
    dtype = fp8_of(either)[0]
    a, b = whole(21, 70, dtype=dtype, device=either), whole(70, 35, dtype=dtype, device=either)
    c, d = whole(21, 35, device=either), torch.empty(21, 35, dtype=dtype, device=either)
    c_scale, d_scale, d_amax = (torch.tensor(x, device=either) for x in (4.0, 8.0, 1e9))
    plan = plan_for(a, b, d, c=c, beta=0.5, c_scale="tensor", d_scale="tensor", d_amax=True)
    plan.execute(a, b, d, c=c, c_scale=c_scale, d_scale=d_scale, d_amax=d_amax)
    before, limit = exact(a) @ exact(b) + 2 * exact(c), torch.finfo(dtype).max
    assert d_amax.item() == before.abs().max() > limit / 8
    assert_matches(d, (8 * before).clamp(-limit, limit))


@pytest.mark.parametrize("operand", ["a", "b", "c"])
def test_a_nan_in_an_fp8_operand_reaches_the_result(either, operand):
    dtype = fp8_of(either)[0]
    values = {"a": whole(21, 70), "b": whole(70, 35), "c": whole(21, 35)}
    values[operand][2, 3] = torch.nan
    a, b, c = (each.to(either, dtype) for each in values.values())
    d = plan_for(a, b, c, c=c, beta=1).execute(a, b, torch.empty_like(c), c=c)
    assert torch.equal(exact(d).isnan(), (exact(a) @ exact(b) + exact(c)).isnan())


@pytest.mark.parametrize("far", ["rows", "batch"])
def test_offsets_past_2_to_the_31(device, far):
    # Only the pages that are touched become memory.
    storage = torch.empty(2**31 + 2**20, dtype=torch.bfloat16, device=device)
    shape, strides = ((3, 16), (2**30, 1)) if far == "rows" else ((3, 2, 16), (2**30, 16, 1))
    a, d = storage.as_strided(shape, strides), storage.as_strided(shape, strides, 1024)
    a.copy_(whole(*shape))
    b = whole(16, 16, device=device)
    plan = plan_for(a, b, d)
    for algorithm in plan.algorithms(128 if ON_HARDWARE else 2):
        with recorded_launches() as launches:
            plan.execute(a, b, d.fill_(torch.nan), algorithm=algorithm)
        assert_matches(d, exact(a) @ exact(b))
        wide = far == "rows" or algorithm.name.startswith("general")
        assert bool(launches[0].fixed["consts"].WIDE) == wide
