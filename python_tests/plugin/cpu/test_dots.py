"""Dots and block pointers, which a GPU executes with instructions that the CPU device lacks."""

import re

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support.cpu_device import executing, fresh
from triton_grf._cpu.models import dpas

pytestmark = pytest.mark.usefixtures("cpu_device")


@triton.jit
def matmul(a, b, c, K, M: tl.constexpr, N: tl.constexpr, PRECISION: tl.constexpr = None):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, 32)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, K, 32):
        left = tl.load(a + m * K + start + k[None, :])
        right = tl.load(b + (start + k[:, None]) * N + n)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=total.dtype)
    tl.store(c + m * N + n, total)


def check_matmul(kernel, dtype, out_dtype, rows=16, columns=32, **options):
    # Small whole numbers make every type's result exact.
    a, b = torch.randint(-4, 5, (rows, 96)), torch.randint(-4, 5, (96, columns))
    c = torch.empty(rows, columns, dtype=out_dtype)
    compiled = kernel[(1,)](a.to(dtype), b.to(dtype), c, 96, rows, columns, **options)
    assert torch.equal(c.long(), a @ b)
    return compiled


def uses_dpas(compiled):
    """Whether the GPU's code does, and that code was executed."""
    found = re.search("matrix_mad|MatrixMultiplyAcc", compiled.asm["llir"])
    return found and not compiled.function.program.second_compile


@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [
        (torch.float16, torch.float32),
        (torch.float16, torch.float16),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.float32),
        (torch.int8, torch.int32),
        (torch.float8_e5m2, torch.float32),
        (torch.float8_e4m3fn, torch.float32),
    ],
)
def test_each_type_that_dpas_takes(dtype, out_dtype):
    assert uses_dpas(check_matmul(matmul, dtype, out_dtype))


@pytest.mark.parametrize("precision", ["tf32x3", "ieee"])
def test_float32_inputs_keep_their_digits(precision):
    a, b, c = torch.randn(16, 32), torch.randn(32, 16), torch.empty(16, 16)
    matmul[(1,)](a, b, c, 32, 16, 16, precision)
    torch.testing.assert_close(c, a @ b, rtol=1e-5, atol=1e-5)


def test_tf32_inputs_have_ten_bits_of_fraction():
    a, c = torch.full((16, 32), 1 + 2**-10 + 2**-12), torch.empty(16, 32)
    assert uses_dpas(matmul[(1,)](a, torch.eye(32), c, 32, 16, 32, "tf32"))
    assert c.unique().tolist() == [1 + 2**-10]


def test_a_float16_sum_is_rounded_once_in_each_instruction():
    a, c = torch.ones(16, 32).half(), torch.empty(16, 32).half()
    # At 2048 fp16 counts in twos, so adding the ones singly would lose them all.
    a[:, :2] = torch.tensor([2048, 0])
    assert uses_dpas(matmul[(1,)](a, torch.ones(32, 32).half(), c, 32, 16, 32))
    assert c.unique().tolist() == [2078]


def test_bfloat16_inputs_keep_their_range():
    a, b, c = torch.randn(16, 96) * 1e20, torch.randn(96, 32) * 1e-20, torch.empty(16, 32)
    a, b = a.bfloat16(), b.bfloat16()
    matmul[(1,)](a, b, c, 96, 16, 32)
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e5m2, torch.float8_e4m3fn])
def test_every_finite_byte_keeps_its_value(dtype):
    a = torch.arange(512).to(torch.uint8).view(dtype).view(16, 32).float().nan_to_num(0, 0, 0)
    c = torch.empty(16, 32, dtype=torch.int32 if dtype is torch.int8 else torch.float32)
    matmul[(1,)](a.to(dtype), torch.eye(32).to(dtype), c, 32, 16, 32)
    assert torch.equal(c.float(), a)


def test_integer_sums_are_exact_beyond_float32s_digits():
    a, b = torch.randint(100, 128, (16, 4096)), torch.randint(-128, -100, (4096, 32))
    c = torch.empty(16, 32, dtype=torch.int32)
    matmul[(1,)](a.to(torch.int8), b.to(torch.int8), c, 4096, 16, 32)
    assert torch.equal(c.long(), a @ b)


def test_a_form_with_no_model_is_compiled_again_without_dpas(monkeypatch, cold_cache, cpu_device):
    monkeypatch.setattr(dpas, "_LANES", 8)
    del cpu_device.get_current_target().arch["triton_grf_spirv_only"]
    with pytest.warns(RuntimeWarning, match="matmul .* a second compile"):
        compiled = check_matmul(fresh(matmul), torch.bfloat16, torch.float32, 64, 64, num_warps=8)
    assert triton_grf.decision(compiled)["second_compile"]
    assert compiled.function.program.work_items == 64 * 64 * 32 // 256


def test_a_gpu_without_dpas_executes_its_own_dot():
    with executing("mtl"):
        compiled = check_matmul(fresh(matmul), torch.bfloat16, torch.float32, 32, 64, num_warps=4)
    assert not uses_dpas(compiled)
    assert compiled.function.program.work_items == 4 * compiled.metadata.threads_per_warp


def test_batched():
    @triton.jit
    def batched(a, b, c):
        row, column = tl.arange(0, 16)[None, :, None], tl.arange(0, 16)[None, None, :]
        index = tl.arange(0, 4)[:, None, None] * 256 + row * 16 + column
        tl.store(c + index, tl.dot(tl.load(a + index), tl.load(b + index)))

    a, b, c = torch.randn(4, 16, 16).half(), torch.randn(4, 16, 16).half(), torch.empty(4, 16, 16)
    assert uses_dpas(batched[(1,)](a, b, c))
    torch.testing.assert_close(c, a.float() @ b.float())


def test_chained_dots_with_a_softmax_between():
    @triton.jit
    def attend(q, k, v, out):
        index = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
        scores = tl.dot(tl.load(q + index), tl.load(k + index).T)
        weights = tl.exp(scores - tl.max(scores, 1)[:, None])
        weights /= tl.sum(weights, 1)[:, None]
        tl.store(out + index, tl.dot(weights.to(tl.float16), tl.load(v + index)))

    (q, k, v), out = torch.randn(3, 32, 32).half(), torch.empty(32, 32)
    attend[(1,)](q, k, v, out)
    expected = (q.float() @ k.float().T).softmax(1).half().float() @ v.float()
    torch.testing.assert_close(out, expected, rtol=1e-3, atol=1e-3)
