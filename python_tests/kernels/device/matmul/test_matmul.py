"""`matmul` and `grouped_matmul` as PyTorch ops."""

import pytest
import torch

from support.kernel_runs import ON_HARDWARE, captured, recorded_launches
from support.matmul_cases import ACTIVATIONS, assert_matches, exact, whole
from triton_grf_kernels import grouped_matmul, matmul, warm_up_matmul
from triton_grf_kernels._matmul.device.product import general_matmul_kernel, matmul_kernel


def leaves(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def assert_close(found, wanted):
    torch.testing.assert_close([exact(x) for x in found], list(wanted), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [
        ((), ()),
        ((2, 3), ()),
        ((), (2,)),
        ((2, 1), (3,)),
        ((1,), (2, 3)),
        ((0,), (1,)),
        ((0, 2), ()),
    ],
)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_results_and_gradients(either, a_batch, b_batch, activation):
    ours = a, b, bias, c = leaves(either, (*a_batch, 5, 7), (*b_batch, 7, 6), (6,), (5, 1))
    result = matmul(a, b, bias=bias, c=c, alpha=0.5, beta=-2, activation=activation)
    theirs = a, b, bias, c = [exact(x).requires_grad_() for x in ours]
    answer = ACTIVATIONS[activation](0.5 * a @ b - 2 * c + bias)
    weights = torch.randn_like(result)
    assert_close(
        (result, *torch.autograd.grad(result, ours, weights)),
        (answer, *torch.autograd.grad(answer, theirs, exact(weights))),
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_second_derivatives(either, activation):
    def penalty_gradients(result, inputs):
        first = torch.autograd.grad(result.sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), inputs)

    ours = leaves(either, (5, 3), (3, 4))
    a, b = theirs = [exact(x).requires_grad_() for x in ours]
    assert_close(
        penalty_gradients(matmul(*ours, activation=activation), ours),
        penalty_gradients(ACTIVATIONS[activation](a @ b), theirs),
    )


def test_the_op_has_a_gradient_without_its_aux(device):
    a, b = leaves(device, (5, 3), (3, 4))
    options = ("gelu", torch.float32, False, 1.0, 0.0, False, False)
    result, aux = torch.ops.triton_grf.matmul(a, b, None, None, None, None, *options)
    assert aux.numel() == 0
    wanted = torch.autograd.grad(ACTIVATIONS["gelu"](a @ b).sum(), (a, b))
    torch.testing.assert_close(torch.autograd.grad(result.sum(), (a, b)), wanted)


def test_a_wider_result_gives_gradients_in_the_operands_dtype(either):
    a, b = (whole(9, 9, device=either).requires_grad_() for _ in range(2))
    result = matmul(a, b, out_dtype=torch.float32)
    result.sum().backward()
    assert (result.dtype, a.grad.dtype) == (torch.float32, torch.bfloat16)
    assert_matches(a.grad, exact(b).sum(1).expand(9, 9))


def test_row_scales_follow_leading_dimensions_and_vectors_may_be_strided(either):
    a, b = (
        whole(2, 3, 9, dtype=torch.int8, device=either),
        whole(9, 4, dtype=torch.int8, device=either),
    )
    scale, bias = 2.0 ** whole(2, 3, device=either).float(), whole(8, device=either)[::2]
    answer = exact(a) @ exact(b) * exact(scale)[..., None] + exact(bias)
    assert_matches(matmul(a, b, a_scale=scale, bias=bias), answer)


def test_a_weights_gradient_comes_in_the_weights_own_layout(either):
    x, weight, experts = leaves(either, (5, 7), (6, 7), (2, 6, 7))
    sizes = torch.tensor([2, 3], device=either)
    total = matmul(x, weight.T).sum() + grouped_matmul(x, experts.mT, sizes).sum()
    gradients = torch.autograd.grad(total, (weight, experts))
    assert [each.is_contiguous() for each in gradients] == [True, True]
    rows = torch.stack([exact(x).sum(0), exact(x)[:2].sum(0), exact(x)[2:].sum(0)])[:, None]
    assert_close(gradients, (rows[0].expand(6, 7), rows[1:].expand(2, 6, 7)))


def forbid_compiles(monkeypatch):
    for kernel in matmul_kernel, general_matmul_kernel:
        # The releases differ in which of the two the JIT calls.
        for name in {"compile", "_do_compile"} & set(dir(kernel)):
            monkeypatch.setattr(kernel, name, lambda *_, **__: pytest.fail("a kernel was compiled"))


def test_after_a_warm_up_no_number_of_rows_needs_a_compile(device, monkeypatch):
    rows, side = (4200, 1024) if ON_HARDWARE else (70, 160)
    x, weight = whole(rows, side, device=device), whole(side, side, device=device)
    warm_up_matmul(x, weight.T)
    forbid_compiles(monkeypatch)
    for m in range(1, rows, 1 + rows // 23):
        assert_matches(matmul(x[:m], weight.T), exact(x[:m]) @ exact(weight).T)


def test_the_general_kernel_is_compiled_once_for_any_sizes_and_strides(device, monkeypatch):
    def check(m, n, k, transposed):
        a, b, bias = (whole(*shape, device=device) for shape in ((m, k), (k, n), (n,)))
        b = b.T.contiguous().T if transposed else b
        assert_matches(matmul(a, b, bias=bias), exact(a) @ exact(b) + exact(bias))

    check(5, 6, 7, False)
    forbid_compiles(monkeypatch)
    for m, n, k, transposed in (1, 1, 1, False), (16, 32, 48, False), (3, 16, 1, True):
        check(m, n, k, transposed)


def test_meta_tensors_give_shapes():
    a, b = torch.empty(4, 5, device="meta"), torch.empty(2, 5, 6, device="meta")
    assert matmul(a, b).shape == (2, 4, 6)
    assert grouped_matmul(a, b, torch.empty(2, dtype=torch.int32, device="meta")).shape == (4, 6)


def test_opcheck(device):
    a, b, weights, bias, c = leaves(device, (5, 7), (7, 6), (2, 7, 6), (6,), (5, 6))
    sizes = torch.tensor([1, 3], dtype=torch.int32, device=device)
    epilogue = ("gelu", torch.float32, True)
    regular = (a, b, bias, c, None, None, *epilogue, 0.5, 2.0, False, False)
    grouped = (a, weights, bias, sizes, "m", *epilogue, False, False)
    torch.library.opcheck(torch.ops.triton_grf.matmul, regular)
    torch.library.opcheck(torch.ops.triton_grf.grouped_matmul, grouped)


def test_torch_compile_with_dynamic_shapes(device):
    def layer(x, up, bias, experts, sizes):
        hidden = matmul(x, up, bias=bias, activation="silu")
        return grouped_matmul(hidden.flatten(0, 1), experts, sizes)

    # Inductor's own kernels for the gradient would be built by a C++ compiler on the CPU.
    backend = "inductor" if ON_HARDWARE else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    sizes = torch.tensor([2, 0, 5], dtype=torch.int32, device=device)
    for rows, stance in ((4, "default"), (9, "fail_on_recompile")):
        inputs = leaves(device, (2, rows, 7), (7, 6), (6,), (3, 6, 5))
        with torch.compiler.set_stance(stance):
            results = [call(*inputs, sizes) for call in (compiled, layer)]
        found, wanted = ([x, *torch.autograd.grad(x.sum(), inputs)] for x in results)
        torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize(("m", "n", "k"), [(1024, 2048, 256), (4, 64, 8192)])
def test_graph_replay(gpu, m, n, k):
    a, b = whole(m, k, device=gpu), whole(k, n, device=gpu)
    replay, result = captured(gpu, lambda: matmul(a, b, tune=True))
    a.copy_(whole(m, k))
    replay()
    assert_matches(result, exact(a) @ exact(b))


INT8 = {"a": torch.ones(4, 5).char(), "b": torch.ones(5, 6).char()}


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"b": torch.ones(4, 6)}, ValueError, r"not \(4, 5\) and \(4, 6\)"),
        ({"b": torch.ones(5)}, ValueError, r"must be \[M, K\] and \[K, N\]"),
        ({"a": torch.ones(2, 4, 5), "b": torch.ones(3, 5, 6)}, ValueError, "does not expand"),
        ({"b": torch.ones(5, 6).half()}, TypeError, "b must be torch.float32"),
        ({"a": torch.ones(4, 5).double()}, TypeError, "not torch.float64"),
        ({"b": torch.ones(5, 6, device="meta")}, ValueError, "move them to one device"),
        ({"bias": torch.ones(4)}, ValueError, r"bias must have shape \(6,\)"),
        ({"bias": torch.ones(6).int()}, TypeError, "bias must be"),
        ({"c": torch.ones(4, 5)}, ValueError, r"c of shape \(4, 5\) does not expand"),
        ({"activation": "tanh"}, ValueError, "activation must be None or 'relu'"),
        ({"alpha": float("nan")}, ValueError, "alpha must be finite"),
        ({"out_dtype": torch.int32}, TypeError, "the result for torch.float32 must be"),
        ({"a_scale": torch.ones(1)}, TypeError, "scales need int8 or fp8"),
        ({**INT8, "b_scale": torch.ones(4)}, ValueError, r"b_scale must have shape \(6,\)"),
        ({**INT8, "activation": "gelu"}, TypeError, "needs a floating-point result"),
        ({**INT8, "alpha": 0.5}, ValueError, "whole number"),
    ],
)
def test_bad_arguments(device, change, error, words):
    given = {"a": torch.ones(4, 5), "b": torch.ones(5, 6), **change}
    given = {k: v.to(device) if torch.is_tensor(v) and v.is_cpu else v for k, v in given.items()}
    with recorded_launches() as launches, pytest.raises(error, match=words):
        matmul(**given)
    assert not launches


def test_scales_refuse_a_gradient(device):
    scale = torch.ones(1, device=device, requires_grad=True)
    result = matmul(INT8["a"].to(device), INT8["b"].to(device), a_scale=scale)
    with pytest.raises(TypeError, match="scales have no gradient"):
        result.sum().backward()
