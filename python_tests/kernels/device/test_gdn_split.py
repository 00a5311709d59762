import pytest
import torch

from support.kernel_oracles import assert_split, bits, gdn_columns
from support.kernel_runs import captured, recorded_launches
from triton_grf_kernels import gdn_split

LAYOUTS = ("contiguous", "interleaved")


def heads_of(layout="interleaved", k_heads=2, ratio=2, k_dim=16, v_dim=8):
    sizes = {"num_k_heads": k_heads, "num_v_heads": k_heads * ratio, "head_k_dim": k_dim}
    return {**sizes, "head_v_dim": v_dim, "layout": layout}


def widths(heads):
    qkv, z, b, a = gdn_columns(**heads)
    return len(qkv + z), len(b + a)


def projections(device, leading, heads, dtype=torch.float16):
    return [torch.randn(*leading, width, dtype=dtype).to(device) for width in widths(heads)]


def assert_right(qkvz, ba, heads):
    assert_split(gdn_split(qkvz, ba, **heads), qkvz, ba, **heads)


@pytest.mark.parametrize("ratio", [1, 2, 3, 4])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_model_shapes(either, layout, ratio):
    heads = heads_of(layout, 4, ratio, 128, 128)
    for rows in (0, 1, 2, 67):
        assert_right(*projections(either, (rows,), heads), heads)


def test_odd_head_sizes_many_gates_and_mixed_dtypes(either):
    heads = heads_of(k_heads=35, ratio=3, k_dim=5, v_dim=3)
    qkvz, ba = projections(either, (3,), heads)
    assert_right(qkvz, ba.float(), heads)


def test_the_split_is_one_launch(device):
    with recorded_launches() as launches:
        gdn_split(*projections(device, (3,), heads_of()), **heads_of())
    assert len(launches) == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_payload_reaches_every_output_unchanged(either, layout, dtype):
    heads = heads_of(layout, k_heads=16, ratio=4, k_dim=8, v_dim=2)
    payloads = torch.arange(-(2**15), 2**15).to(torch.int16).view(-1, 64)
    qkvz, ba = (torch.empty(len(payloads), width, dtype=torch.int16) for width in widths(heads))
    for source, columns in zip((qkvz, qkvz, ba, ba), gdn_columns(**heads), strict=True):
        source[:, columns] = payloads.repeat(1, len(columns) // 64)
    qkvz, ba = qkvz.view(dtype).to(either), ba.view(dtype).to(either)
    outputs = gdn_split(qkvz, ba, **heads)
    assert_split(outputs, qkvz, ba, **heads)
    assert [len(bits(part).unique()) for part in outputs] == [2**16] * 4


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x[0, 0],
        lambda x: x[:, 1],
        lambda x: x[:, :2],
        lambda x: x[0].t().contiguous().t(),
        lambda x: torch.nn.functional.pad(x, (1, 2))[..., 1:-2],
    ],
    ids=["batch", "one row", "spaced rows", "uneven rows", "column-major", "unaligned"],
)
def test_strided_inputs(either, view):
    assert_right(*map(view, projections(either, (2, 3), heads_of())), heads_of())


def test_offsets_past_32_bits(device):
    storage = torch.empty(2**31 + 2**20, dtype=torch.float16, device=device)
    qkvz, ba = projections(device, (3,), heads_of())
    far_rows = storage.as_strided(qkvz.shape, (2**30 + 16, 1)).copy_(qkvz)
    far_columns = storage.as_strided(ba.shape, (1, 2**31 // 7 + 1), 4096).copy_(ba)
    assert_split(gdn_split(far_rows, far_columns, **heads_of()), qkvz, ba, **heads_of())


def test_outputs_of_more_than_2_to_the_31_elements(gpu):
    heads = heads_of("contiguous", 4, 3, 128, 128)
    qkvz, ba = projections(gpu, (1,), heads)
    outputs = gdn_split(qkvz.expand(1_400_000, -1), ba.expand(1_400_000, -1), **heads)
    assert_split([part[-1:].clone() for part in outputs], qkvz, ba, **heads)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gradients_go_back_to_their_columns(either, layout):
    heads = heads_of(layout)
    inputs = [tensor.requires_grad_() for tensor in projections(either, (3,), heads)]
    outputs = gdn_split(*inputs, **heads)
    seeds = [torch.randn_like(part, requires_grad=True) for part in outputs]
    gradients = torch.autograd.grad(outputs, inputs, seeds, create_graph=True)
    assert_split(seeds, *gradients, **heads)
    assert_split(torch.autograd.grad(gradients, seeds, inputs), *inputs, **heads)


def test_unused_outputs_have_zero_gradients(either):
    qkvz, ba = [tensor.requires_grad_() for tensor in projections(either, (3,), heads_of())]
    gdn_split(qkvz, ba, **heads_of())[1].sum().backward()
    want = torch.zeros_like(qkvz)
    want[:, gdn_columns(**heads_of())[1]] = 1
    assert torch.equal(qkvz.grad, want)
    assert not ba.grad.any()


def test_graph_replay_follows_changing_inputs(gpu):
    heads = heads_of("contiguous", 4, 3, 128, 128)
    qkvz, ba = projections(gpu, (8,), heads)
    replay, outputs = captured(gpu, lambda: gdn_split(qkvz, ba, **heads))
    for _ in range(3):
        qkvz.normal_()
        ba.normal_()
        replay()
        assert_split(outputs, qkvz, ba, **heads)
