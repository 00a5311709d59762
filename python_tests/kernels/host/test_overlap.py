"""What is written may not share memory with what is read."""

import random

import pytest
import torch

from support.conv_cases import Case
from support.matmul_cases import plan_for
from triton_grf_kernels import Epilogue, choose_conv_instance, smoothquant
from triton_grf_kernels._overlap import share_memory


def test_views_share_memory_exactly_when_a_byte_is_in_both():
    rng, buffer, outcomes = random.Random(0), torch.zeros(2048, dtype=torch.uint8), set()

    def view():
        rank, typed = rng.randint(0, 3), buffer.view(rng.choice([torch.int8, torch.int32]))
        shape, strides = ([rng.randint(0, most) for _ in range(rank)] for most in (5, 30))
        return typed.as_strided(shape, strides, rng.randint(0, 20))

    for _ in range(2000):
        first, second = view(), view()
        buffer.zero_()
        first.fill_(-1)
        outcomes.add(shared := bool(second.any()))
        assert share_memory(first, second) == shared
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("written", "other"),
    [("d", name) for name in ("a", "b", "c", "bias", "aux", "workspace")] + [("aux", "a")],
)
def test_a_plan_refuses_any_overlap(written, other):
    buffer = torch.zeros(16, 8)
    tensors = {name: torch.ones(8, 8) for name in ("a", "b", "c", "d", "aux")}
    special = {"bias": buffer[7], "workspace": buffer[7].view(torch.uint8)}
    tensors |= {"bias": torch.ones(8), written: buffer[:8], other: special.get(other, buffer[7:15])}
    plan = plan_for(*map(tensors.get, "abd"), Epilogue.BIAS_GELU_AUX, tensors["c"], beta=1)
    with pytest.raises(ValueError, match=f"{written} must not share memory with {other}"):
        plan.execute(**tensors)
    assert not buffer.any()


def test_a_plan_takes_column_slices_of_one_buffer():
    a, b, d = torch.randn(8, 24).split(8, 1)
    torch.testing.assert_close(plan_for(a, b, d).execute(a, b, d), a @ b)


def test_a_convolution_and_a_quantiser_refuse_an_overlap():
    buffer, weight = torch.zeros(3, 4, 5), torch.ones(4, 4, 1)
    tensors = buffer[:2], weight, buffer[1:]
    problem = Case.plain(1, 2, 4, 4, (1,), (5,)).problem("forward", tensors)
    with pytest.raises(ValueError, match="y must not share memory with x"):
        choose_conv_instance(problem).run(problem, *tensors)
    with pytest.raises(ValueError, match="out must not share memory with x"):
        smoothquant(buffer, torch.ones(5), out=buffer.view(torch.int8)[..., 3:8])
