"""Eager calls that bypass the dispatcher."""

import dataclasses
from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import triton_grf_kernels as kernels
from support.kernel_compile import backend_for
from support.matmul_cases import whole
from triton_grf_kernels import _backend, recorded_algorithms
from triton_grf_kernels._library import _needs_dispatcher
from triton_grf_kernels._matmul import op


def negated(x):
    return torch.complex(x, x).conj().imag


def test_a_call_that_needs_a_gradient_skips_the_dispatcher_too():
    a, b = torch.ones(2, 3, requires_grad=True), torch.ones(3, 4)
    assert not _needs_dispatcher((a, b, 1, None))
    kernels.matmul(a, b).sum().backward()
    assert a.grad.tolist() == [[4] * 3] * 2


@pytest.mark.parametrize("has_library", [False, True])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_repeated_call_skips_the_checks_but_follows_whatever_changes(
    monkeypatch, has_library, batch
):
    a, b, bias = whole(*batch, 5, 3), whole(4, 3).T, whole(8)
    if has_library:
        backend = dataclasses.replace(backend_for("bmg"), has_vendor_library=True)
        monkeypatch.setattr(_backend, "_cpu_backend", lambda: backend)
    kernels.matmul(a, b, bias=bias[:4])
    refuse = mock.patch.object(op._op, "invoke", side_effect=AssertionError)
    with refuse, recorded_algorithms() as ran:
        assert torch.equal(kernels.matmul(-a, b, bias=bias[4:]), -a @ b + bias[4:])
    assert ran == [("matmul", "vendor" if has_library else "reference")]
    for _ in range(2):
        assert torch.equal(kernels.matmul(a, b, bias=bias[::2]), a @ b + bias[::2])
        assert torch.equal(kernels.matmul(a, b, bias=bias[:4], alpha=2), 2 * a @ b + bias[:4])
    with torch.autocast("cpu", torch.float16):
        assert kernels.matmul(a, b, bias=bias[:4]).dtype == torch.float16
    assert kernels.matmul(a.requires_grad_(), b, bias=bias[:4]).requires_grad


def test_a_plan_is_indexed_by_a_bounded_number_of_calls():
    blas, row, b = kernels.BlasLt.get("cpu"), whole(1, 3), whole(3, 4)
    blas.clear_cache()
    for stride in range(3, 103):
        assert torch.equal(kernels.matmul(row.as_strided((1, 3), (stride, 1)), b), row @ b)
    assert (blas.cache_size, len(blas._by_call_key)) == (1, 64)


def test_a_mode_sees_the_op():
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func.namespace)
            return func(*args, **kwargs or {})

    a = torch.ones(2, 2)
    with Watch():
        kernels.matmul(a, a)
    assert "triton_grf" in seen


def test_a_negated_view_is_resolved_by_matmul_and_refused_by_a_plan():
    a = negated(torch.ones(2, 2))
    assert _needs_dispatcher((a,))
    assert kernels.matmul(a, torch.eye(2)).tolist() == [[-1, -1]] * 2
    b, d = torch.eye(2), torch.empty(2, 2)
    config = kernels.GemmConfig(*map(kernels.MatrixLayout.of, (a, b, d)))
    with pytest.raises(ValueError, match="resolve_neg"):
        kernels.BlasLt.get(a).plan(config, kernels.Epilogue.DEFAULT).execute(a, b, d)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forward_mode_is_refused_and_not_silently_zero():
    a = torch.ones(2, 2)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        kernels.matmul(forward_ad.make_dual(a, a), a)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda x: kernels.matmul(x, a), (a,), (a,))


def test_products_follow_autocast():
    a, sizes = torch.ones(2, 2), torch.tensor([2], dtype=torch.int32)
    with torch.autocast("cpu", torch.bfloat16):
        results = kernels.matmul(a.bfloat16(), a), kernels.grouped_matmul(a, a[None], sizes)
    assert {result.dtype for result in results} == {torch.bfloat16}


@pytest.mark.parametrize(
    "call",
    [
        lambda a: kernels.matmul(a, None),
        lambda a: kernels.matmul(None, a),
        lambda a: kernels.matmul(a, a, bias=1.0, activation="gelu"),
        lambda a: kernels.matmul(a.char(), a.char(), a_scale=0.5),
        lambda a: kernels.matmul(a.requires_grad_(), a, alpha=torch.tensor(2.0)),
        lambda a: kernels.grouped_matmul(None, a, a),
        lambda a: kernels.add_rmsnorm_quant(a, a, a[0], smooth_scale=2.0),
        lambda a: kernels.grouped_conv(a[None], a[..., None], 0),
        lambda a: kernels.MatrixLayout(a.dtype, (2.5, 3)),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call):
    with pytest.raises(TypeError, match="must be"):
        call(torch.ones(2, 2))
