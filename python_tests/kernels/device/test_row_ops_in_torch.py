"""The row quantisers and the GDN split as PyTorch ops: checks, tracing and capture."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import triton_grf_kernels as kernels
from support.kernel_cases import FORMS, quantiser_call
from support.kernel_runs import captured, recorded_launches
from triton_grf_kernels import add_rmsnorm_quant, gdn_split, moe_smoothquant, smoothquant

HEADS = {
    "num_k_heads": 2,
    "num_v_heads": 4,
    "head_k_dim": 16,
    "head_v_dim": 8,
    "layout": "interleaved",
}


def operands(device, rows=5):
    x = torch.randn(rows, 128, dtype=torch.float16).to(device)
    ids = torch.randint(3, (rows, 2), dtype=torch.int32).to(device)
    return x, torch.rand(3, 128).to(device), ids, torch.empty_like(x, dtype=torch.int8)


def assert_same(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0)


def test_opcheck(either):
    x, table, ids, out = operands(either)
    smooth, format = table[0].clone(), (torch.int8, "half_even")
    norm = (x, x.clone(), smooth, None, 1e-5, *format)
    packed = x.clone().requires_grad_(), x[:, :8].clone().requires_grad_()
    parts = [part.detach().requires_grad_() for part in gdn_split(*packed, **HEADS)]
    cases = {
        "smoothquant": (packed[0], smooth, *format),
        "smoothquant_into": (x, smooth, out, "half_even"),
        "moe_smoothquant": (x, table, ids, *format),
        "add_rmsnorm_quant": norm,
        "add_rmsnorm_quant_no_sum": norm,
        "gdn_split": (*packed, *HEADS.values()),
        "gdn_merge": (*parts, *HEADS.values()),
    }
    for name, arguments in cases.items():
        results = torch.library.opcheck(getattr(torch.ops.triton_grf, name), arguments)
        assert set(results.values()) == {"SUCCESS"}, name


def every_op(x, table, ids, out):
    return (
        kernels.smoothquant(x, table[0]),
        kernels.smoothquant(x, table[0], out=out),
        kernels.moe_smoothquant(x, table, ids),
        kernels.add_rmsnorm_quant(x, x, table[0]),
        kernels.gdn_split(x, x[:, :8], **HEADS),
    )


def test_one_compiled_graph_serves_any_number_of_rows(device):
    compiled = torch.compile(every_op, fullgraph=True, dynamic=True)
    for rows, stance in ((5, "default"), (7, "fail_on_recompile")):
        x, table, ids, out = operands(device, rows)
        with torch.compiler.set_stance(stance):
            got = compiled(x, table, ids, out)
        assert_same(got, every_op(x, table, ids, torch.empty_like(out)))
        assert_same(out, got[0][0])


def test_nothing_is_read_back_to_the_host(device):
    seen = set()

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func.namespace == "triton_grf":
                with self:
                    key = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
                    return func.redispatch(key, *args)
            seen.add(func.overloadpacket.__name__)
            return func(*args, **kwargs or {})

    arguments = operands(device)
    with Spy():
        every_op(*arguments)
    assert seen - {"select", "slice", "empty_strided"} == {"empty_like"}


@pytest.mark.parametrize("form", FORMS)
def test_graph_replay_follows_changing_inputs(gpu, form):
    x = operands(gpu)[0]
    call = quantiser_call(form, x)
    replay, outputs = captured(gpu, call)
    x.normal_()
    replay()
    assert_same(outputs, call())


def test_quantised_outputs_carry_no_gradient(either):
    x, table, _, _ = operands(either)
    assert not any(t.requires_grad for t in add_rmsnorm_quant(x.requires_grad_(), x, table[0]))


def test_inference_mode(either):
    with torch.inference_mode():
        x, table, _, out = operands(either)
        assert_same(smoothquant(x, table[0], out=out), smoothquant(x, table[0]))


def test_meta_tensors_give_the_same_shapes(device):
    def shapes(device):
        return [[(t.shape, t.dtype) for t in outputs] for outputs in every_op(*operands(device))]

    assert shapes("meta") == shapes(device)


BAD_CALLS = {
    "smooth_scale must be a tensor": lambda x, t, i, o: smoothquant(x, None),
    "x must be torch.float16": lambda x, t, i, o: smoothquant(x.int(), t[0]),
    "dtype must be torch.int8": lambda x, t, i, o: smoothquant(x, t[0], dtype=torch.uint8),
    "rounding must be": lambda x, t, i, o: smoothquant(x, t[0], rounding="up"),
    "x needs a last dimension": lambda x, t, i, o: smoothquant(x[0, 0], t[0]),
    r"at most 2\*\*30": lambda x, t, i, o: smoothquant(x[0, :1].expand(2**30 + 1), t[0]),
    r"smooth_scale must have shape \(128,\)": lambda x, t, i, o: smoothquant(x, t),
    "smooth_scale is on meta": lambda x, t, i, o: smoothquant(x, t[0].to("meta")),
    "of x must have stride 1": lambda x, t, i, o: smoothquant(x[:, ::2], t[0, :64]),
    "of smooth_scale must have stride 1": lambda x, t, i, o: smoothquant(x[:, :64], t[0, ::2]),
    "out is torch.float16": lambda x, t, i, o: smoothquant(x, t[0], out=x),
    "out must have shape": lambda x, t, i, o: smoothquant(x, t[0], out=o[1:]),
    "must not overlap": lambda x, t, i, o: smoothquant(x, t[0], out=o[0].expand_as(o)),
    "topk_ids must be torch.int32": lambda x, t, i, o: moe_smoothquant(x, t, i.float()),
    "one row for each row": lambda x, t, i, o: moe_smoothquant(x, t, i[1:]),
    "at least one expert": lambda x, t, i, o: moe_smoothquant(x, t[:0], i),
    "residual must have shape": lambda x, t, i, o: add_rmsnorm_quant(x, x[0], t[0]),
    "weight must have shape": lambda x, t, i, o: add_rmsnorm_quant(x, x, t[0, 1:]),
    "eps must be": lambda x, t, i, o: add_rmsnorm_quant(x, x, t[0], eps=-1.0),
    r"qkvz must have shape \(5, 128\)": lambda x, t, i, o: gdn_split(x[:, 1:], x[:, :8], **HEADS),
    r"ba must have shape \(5, 8\)": lambda x, t, i, o: gdn_split(x, x[1:, :8], **HEADS),
    "ba must be torch.float16": lambda x, t, i, o: gdn_split(x, o[:, :8], **HEADS),
    "ba is on meta": lambda x, t, i, o: gdn_split(x, x[:, :8].to("meta"), **HEADS),
    "layout must be": lambda x, t, i, o: gdn_split(x, x, **{**HEADS, "layout": "packed"}),
    "multiple of num_k_heads": lambda x, t, i, o: gdn_split(x, x, **{**HEADS, "num_v_heads": 3}),
    "head_k_dim must be": lambda x, t, i, o: gdn_split(x, x, **{**HEADS, "head_k_dim": 0}),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_arguments_are_refused_before_any_launch(either, message):
    with recorded_launches() as launches, pytest.raises((TypeError, ValueError), match=message):
        BAD_CALLS[message](*operands(either))
    assert not launches
