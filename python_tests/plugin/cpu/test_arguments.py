"""What a launch passes to a kernel: scalars, tensors, tuples and the grid."""

import math
import struct
from typing import NamedTuple

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given
from hypothesis import strategies as st

from triton_grf._cpu.parameters import Kind, Parameter, encode

pytestmark = pytest.mark.usefixtures("cpu_device")


@triton.jit
def put(out, value):
    tl.store(out, value)


@triton.jit
def copy(source, target, count, source_stride, target_stride, BLOCK: tl.constexpr):
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + index * source_stride, mask=index < count)
    tl.store(target + index * target_stride, values, mask=index < count)


def compiled_put(type_name):
    signature = {"out": f"*{type_name}", "value": type_name}
    return triton.compile(triton.compiler.ASTSource(put, signature))[(1, 1, 1)]


@pytest.mark.parametrize(
    ("type_name", "dtype"),
    [
        (f"{kind[0]}{bits}", getattr(torch, f"{kind}{bits}"))
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    ],
)
def test_integer_scalars_keep_their_extremes(type_name, dtype):
    launch, out = compiled_put(type_name), torch.empty(1, dtype=dtype)
    for value in (torch.iinfo(dtype).min, torch.iinfo(dtype).max, 3):
        launch(out, value)
        assert out.item() == value


@pytest.mark.parametrize(
    ("type_name", "dtype"),
    [
        ("fp16", torch.float16),
        ("bf16", torch.bfloat16),
        ("fp32", torch.float32),
        ("fp64", torch.float64),
    ],
)
def test_float_scalars_are_rounded_to_their_type(type_name, dtype):
    launch, out = compiled_put(type_name), torch.empty(1, dtype=dtype)
    for value in (-0.1, 3, 1e-7, 1e6, -1e300, math.nan):
        launch(out, value)
        expected = torch.tensor([value], dtype=torch.float64).to(dtype)
        torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(True, torch.bool), (False, torch.bool), (1, torch.int32), (2**63 + 5, torch.uint64)],
)
def test_scalars_whose_type_triton_infers(value, dtype):
    out = (
        torch.tensor([not value], dtype=dtype)
        if dtype is torch.bool
        else torch.zeros(1, dtype=dtype)
    )
    put[(1,)](out, value)
    assert out.item() == value


@given(st.floats(width=32, allow_nan=False))
def test_bfloat_rounding_is_torchs(value):
    expected = torch.tensor(value).bfloat16().view(torch.int16).item()
    assert encode(Parameter(Kind.INTEGER, 2), "bf16", value) == struct.pack("<h", expected)


@pytest.mark.parametrize(
    ("source_type", "target_type"),
    [
        (torch.float32, torch.bfloat16),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.float16),
        (torch.float16, torch.float64),
        (torch.float8_e5m2, torch.float16),
        (torch.float8_e4m3fn, torch.float16),
        (torch.float32, torch.int8),
        (torch.int64, torch.float32),
        (torch.bool, torch.int16),
    ],
)
def test_element_types_convert_as_in_torch(source_type, target_type):
    # The last three are two ties for bf16, and subnormal in fp16.
    source = torch.cat([torch.randn(200) * 20, torch.tensor([0, 1 + 2**-8, 1 + 3 * 2**-8, 3e-6])])
    source = source.to(source_type)
    target = torch.empty(len(source), dtype=target_type)
    copy[(2,)](source, target, len(source), 1, 1, BLOCK=128)
    assert torch.equal(target, source.to(target_type))


def test_views_are_used_in_place():
    storage = torch.arange(100.0)
    expected = storage.clone()
    expected[3::4][:20] = expected[0::2][:20]
    copy[(1,)](storage[0::2], storage[3::4], 20, 2, 4, BLOCK=128)
    assert torch.equal(storage, expected)


def test_offsets_beyond_32_bits_touch_only_their_pages():
    stride = 2**30 + 3
    sparse = torch.empty(4 * stride + 1, dtype=torch.int8)[::stride]
    copy[(1,)](torch.arange(1, 6, dtype=torch.int8), sparse, 5, 1, stride, BLOCK=128)
    assert sparse.tolist() == [1, 2, 3, 4, 5]


def test_a_pointer_may_be_loaded_from_memory():
    @triton.jit
    def gather(addresses, out):
        source = tl.load(addresses + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out + tl.program_id(0), tl.load(source))

    parts, out = [torch.tensor(2.0), torch.tensor(-7.0)], torch.empty(2)
    gather[(2,)](torch.tensor([part.data_ptr() for part in parts]), out)
    assert out.tolist() == [2, -7]


class Scaled(NamedTuple):
    data: torch.Tensor
    factors: tuple


def test_none_tuples_and_constants_take_no_slot():
    @triton.jit
    def combine(absent, OFFSET: tl.constexpr, scaled, empty, out, last=5):
        total = tl.load(scaled.data) * scaled.factors[0] * scaled.factors[1] * scaled.factors[2]
        if absent is None:
            tl.store(out, total + OFFSET + last + tl.load(empty, mask=last < 0, other=0.0))

    out = torch.empty(1)
    combine[(1,)](None, 100, Scaled(torch.tensor([2.0]), (-3, 1, 0.5)), torch.empty(0), out)
    assert out.item() == 102


@triton.jit
def mark(out):
    index = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    index = index * tl.num_programs(0) + tl.program_id(0)
    tl.store(out + index, 100 * tl.program_id(2) + 10 * tl.program_id(1) + tl.program_id(0))


def test_three_dimensional_grid():
    out = torch.zeros(2, 3, 4, dtype=torch.int32)
    mark[(4, 3, 2)](out)
    expected = [[[100 * z + 10 * y + x for x in range(4)] for y in range(3)] for z in range(2)]
    assert out.tolist() == expected


@pytest.mark.parametrize("grid", [(0,), (3, 0), (1, 1, 0)])
def test_empty_grid_runs_nothing(grid):
    out = torch.full((4,), -1, dtype=torch.int32)
    mark[grid](out)
    assert out.tolist() == [-1] * 4


def test_negative_grid_is_refused():
    with pytest.raises(ValueError, match=r"mark: the grid \(-1, 1, 1\) has a negative size"):
        mark[(-1,)](torch.zeros(1, dtype=torch.int32))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.empty(1, device="meta"), 2), ValueError, "argument out: the tensor is on meta"),
        (("text", 2), TypeError, "argument out: expected a tensor or an address, not str"),
        ((torch.empty(1), 256), OverflowError, "argument value: 256 does not fit in 8 bits"),
        ((torch.empty(1), 2.5), TypeError, "put, argument value: 'float'"),
        ((torch.empty(1),), TypeError, "put takes 2 values, not 1"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        compiled_put("i8")(*arguments)
