"""Composable Kernel's seven large-tensor shapes, and one image of 2.3e9 elements."""

import math

import pytest
import torch

from support.conv_cases import DIRECTIONS, DTYPES, WRITTEN, Case, oracle
from triton_grf_kernels import choose_conv_instance, grouped_conv

LARGE = [
    Case.plain(1, 128, 4, 192, (2, 2), (224, 224), 224),
    Case.plain(32, 64, 1, 1, (2, 2), (672, 672), 672),
    Case.plain(2, 2, 128, 128, (3, 3), (4096, 2048), 300, 3, 1),
    Case.plain(4, 112, 8, 8, (3, 3), (469, 724), 2, 2, 1),
    Case.plain(1, 128, 4, 192, (2, 2, 2), (2, 224, 224), (1, 224, 224)),
    Case.plain(32, 64, 1, 1, (2, 2, 2), (360, 2, 672), (360, 2, 672)),
    Case.plain(1, 2, 128, 128, (3, 1, 3), (900, 2, 2048), (300, 1, 300), (3, 2, 3), 1),
]
IMAGE = Case.plain(8, 1, 8, 8, (3, 3), (6000, 6000), padding=1)


def _tensors(case, dtype, gpu, bytes_per_element):
    runtime = getattr(torch, gpu.type)
    runtime.empty_cache()
    needed = bytes_per_element * math.prod(case.shapes[0])
    if needed > runtime.get_device_properties(gpu).total_memory:
        pytest.skip(f"needs {needed / 2**30:.0f} GiB of device memory")
    # A mean of zero keeps sums over millions of pixels exact in fp32 and finite in fp16.
    return [tensor.random_(-2, 3) for tensor in case.empty(dtype, gpu)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("case", LARGE)
def test_large_shapes(case, direction, dtype, gpu):
    tensors = _tensors(case, dtype, gpu, bytes_per_element=12)
    tensors[WRITTEN[direction]].fill_(torch.nan)
    problem = case.problem(direction, tensors)
    instance = choose_conv_instance(problem)
    assert instance.index_bits == (64 if tensors[0].numel() > 2**31 else 32)
    result = instance.run(problem, *tensors)
    assert torch.equal(result, oracle(case, direction, *tensors, dtype=torch.float32).to(dtype))


def test_a_huge_image_is_convolved_with_no_copy(gpu):
    x, weight = _tensors(IMAGE, torch.float16, gpu, bytes_per_element=24)[:2]
    runtime = getattr(torch, gpu.type)
    runtime.reset_peak_memory_stats(gpu)
    before = runtime.memory_allocated(gpu)
    y = grouped_conv(x, weight, None, *IMAGE.geometry)
    assert runtime.max_memory_allocated(gpu) - before < y.nbytes + 2**21
    assert torch.equal(y, oracle(IMAGE, "forward", x, weight, y, dtype=torch.float32).half())
