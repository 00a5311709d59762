"""Operators on the simulated GPU: the dispatcher's choices, and results beside the CPU's."""

import copy
import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves

GPU = torch.accelerator.current_accelerator().type


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def with_gradients(function, inputs, device):
    function = copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function
    inputs = [each.detach().to(device).requires_grad_() for each in inputs]
    outputs = tree_leaves(function(*inputs))
    leaves = inputs + (list(function.parameters()) if isinstance(function, nn.Module) else [])
    return outputs, torch.autograd.grad(sum(each.sin().sum() for each in outputs), leaves)


def assert_as_on_the_cpu(function, *inputs):
    there, here = (with_gradients(function, inputs, device) for device in (GPU, "cpu"))
    assert {each.device.type for each in tree_leaves(there)} == {GPU}
    torch.testing.assert_close(there, here, check_device=False, atol=1e-4, rtol=1e-4)


LAYERS = {
    "conv1d": (lambda: nn.Conv1d(4, 6, 3, groups=2), (2, 4, 9)),
    "conv2d": (lambda: nn.Conv2d(4, 6, 3, stride=2, padding=1), (2, 4, 9, 9)),
    "transposed": (lambda: nn.ConvTranspose3d(2, 3, 2), (1, 2, 3, 3, 3)),
    "batch_norm": (lambda: nn.BatchNorm2d(4), (2, 4, 3, 3)),
    "rms_norm": (lambda: nn.RMSNorm(8), (3, 8)),
    "lstm": (lambda: nn.LSTM(4, 5, 2, bidirectional=True), (3, 2, 4)),
    "lstm-unbiased": (lambda: nn.LSTM(4, 5, bias=False), (3, 2, 4)),
    "gru": (lambda: nn.GRU(4, 5, 2), (3, 2, 4)),
    "transformer": (lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0), (3, 2, 8)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name):
    make, shape = LAYERS[name]
    assert_as_on_the_cpu(make(), torch.randn(shape))


@pytest.mark.parametrize("mask", [None, "causal", "bool", "float"])
@pytest.mark.parametrize("kv_shape", [(2, 4, 5, 8), (2, 2, 5, 8), (1, 4, 5, 8)])
def test_attention(mask, kv_shape):
    masks = {"bool": torch.ones(3, 5, dtype=torch.bool).tril(1), "float": torch.randn(2, 1, 3, 5)}

    def attend(q, k, v):
        given = masks[mask].to(q.device) if mask in masks else None
        return F.scaled_dot_product_attention(
            q, k, v, given, is_causal=mask == "causal", scale=0.3, enable_gqa=k.size(1) == 2
        )

    assert_as_on_the_cpu(
        attend, torch.randn(2, 3, 4, 8).transpose(1, 2), *torch.randn(2, *kv_shape)
    )


def test_attention_is_fused_unless_that_is_switched_off():
    x = torch.ones(1, 1, 2, 8, device=GPU, requires_grad=True)
    assert "Overrideable" in F.scaled_dot_product_attention(x, x, x).grad_fn.name()
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        assert "Overrideable" not in F.scaled_dot_product_attention(x, x, x).grad_fn.name()


@pytest.mark.parametrize("operator", [torch._softmax, torch._log_softmax])
def test_softmax_may_widen(operator):
    def widened(x):
        return operator(x, 0, True) if x.device.type == GPU else operator(x.float(), 0, False)

    assert_as_on_the_cpu(widened, torch.randn(4).half())


def test_a_product_may_widen():
    x = torch.full((2, 2), 300, dtype=torch.half, device=GPU)
    assert torch.mm(x, x, out_dtype=torch.float).tolist() == [[180_000] * 2] * 2
    assert torch.addmm(x.float(), x, x, torch.float, beta=2)[0, 0] == 180_600


def test_autocast_is_the_gpus_own():
    x = torch.ones(2, 2, device=GPU, requires_grad=True)
    with torch.autocast(GPU):
        assert ((x @ x).dtype, (x.cpu() @ x.cpu()).dtype) == (torch.float16, torch.float32)
    with torch.autocast("cpu"):
        assert F.conv1d(x, x[..., None]).dtype == (x @ x).dtype == torch.float32
    scaler, optimizer = torch.amp.GradScaler(GPU, 4), torch.optim.AdamW([x], 1, fused=True)
    scaler.scale(x.sum()).backward()
    scaler.step(optimizer)
    assert x.max() < 0.01


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
@pytest.mark.parametrize(
    ("name", "call", "results"),
    [
        ("cos", torch.cos, 1),
        ("native_dropout", functools.partial(torch.native_dropout, p=0, train=True), 2),
    ],
)
def test_a_program_may_override_atens_kernel(name, call, results):
    x = torch.ones(1, device=GPU)
    before = tree_leaves(call(x))[0].item()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, lambda x, *_: x + 41 if results == 1 else (x + 41, x > 0), GPU.upper())
        assert [tree_leaves(call(each))[0].item() for each in (x, x.cpu())] == [42, before]
    assert tree_leaves(call(x))[0].item() == before


def test_an_override_of_copy_may_fall_back_to_the_composite_kernel():
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CompositeExplicitAutograd)
    x = torch.zeros(2, device=GPU)
    torch.ops.aten.copy_.default.redispatch(keys, x, torch.ones(2, dtype=torch.half, device=GPU))
    assert x.tolist() == [1, 1]


def test_a_librarys_operator_needs_a_kernel_for_the_gpu():
    with torch.library._scoped_library("cases", "FRAGMENT") as library:
        library.define("which(Tensor x) -> Tensor")
        library.impl("which", lambda x: x + 1, "CPU")
        x = torch.zeros(1, device=GPU)
        with pytest.raises(NotImplementedError, match="cases::which"):
            torch.ops.cases.which(x)
        library.impl("which", lambda x: x + 2, GPU.upper())
        assert [torch.ops.cases.which(each).item() for each in (x, x.cpu())] == [2, 1]


def test_no_kernel_of_the_build_is_left_for_the_device():
    """On the CUDA build, each of its own would call the driver."""
    row = f"\n{GPU.upper()}: "
    dumps = (
        torch._C._dispatch_dump(name)
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    kernels = [dump.partition(row)[2].partition("\n")[0] for dump in dumps if row in dump]
    assert len(kernels) > 1000
    assert not [each for each in kernels if "Register" in each]


def test_function_transforms_and_forward_mode():
    x = torch.tensor([[-1.0, 2.0]], device=GPU)
    assert torch.func.vmap(torch.func.grad(lambda row: (row * row).sum()))(x).tolist() == [[-2, 4]]
    assert torch.func.jvp(torch.sgn, (x,), (x,))[1].cpu().tolist() == [[0, 0]]
