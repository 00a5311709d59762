"""Tensors on the simulated GPU: where they are, how they move, and what it refuses.

This folder runs under `triton-grf run`, and with a simulated `cuda` device on torch's CUDA build.
"""

import copy
import io
import pickle

import pytest
import torch

GPU = torch.accelerator.current_accelerator().type
OTHER = {"xpu": "cuda", "cuda": "xpu"}[GPU]


def test_every_way_to_name_the_device():
    plain = torch.ones(2)
    with torch.device(GPU):
        by_default = torch.ones(2)
    tensors = [
        by_default,
        *(torch.ones(2, device=name) for name in (GPU, f"{GPU}:0", torch.device(GPU, 0), 0)),
        torch.tensor([1.0, 1.0], device=GPU),
        torch.ones_like(plain, device=GPU),
        plain.half().to(GPU, torch.float32, non_blocking=True),
        getattr(plain, GPU)(),
    ]
    for tensor in tensors:
        assert (tensor.tolist(), tensor.device) == ([1, 1], torch.device(GPU, 0))
        assert getattr(tensor, f"is_{GPU}") and not getattr(tensor, f"is_{OTHER}")
    assert plain.is_cpu and not getattr(plain, f"is_{GPU}")


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_transfer_is_a_copy(requires_grad):
    here = torch.zeros(2, requires_grad=requires_grad)
    there = torch.zeros(2, device=GPU, requires_grad=requires_grad)
    for moved in (here.to(GPU), there.cpu(), there.cpu().to(GPU)):
        moved.detach().add_(1)
    assert here.tolist() == there.tolist() == [0, 0]
    assert there.to(GPU) is there


def test_views_and_outputs_share_memory_as_on_the_cpu():
    def work(device):
        x = torch.arange(12.0, device=device)
        x.view(3, 4).t()[1:3].mul_(2)
        out = torch.empty(0, device=device)
        assert torch.add(x[:4], x[4:8], out=out) is out
        seen = out.view(2, 2)
        out.resize_(1000)[:4] += 1
        other = torch.empty(0, device=device).set_(x.untyped_storage(), 2, (2,))
        other.zero_()
        z = torch.view_as_complex(x.view(6, 2)).conj()
        return x, seen, (z * z).imag, z.imag

    torch.testing.assert_close(work(GPU), work("cpu"), check_device=False)
    x = torch.ones(4, device=GPU)
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x[1:].add_(x[:-1])


@pytest.mark.parametrize(
    "mix",
    [
        lambda there, here: there + here,
        lambda there, here: here.add_(there),
        lambda there, here: here.sum().add_(there.sum()),
        lambda there, here: torch.cat([there, here]),
        lambda there, here: here[there.long()],
        lambda there, here: there.uniform_(generator=torch.Generator()),
    ],
)
def test_devices_do_not_mix(mix):
    with pytest.raises(RuntimeError, match=r"same device|device type|on cpu") as caught:
        mix(torch.zeros(2, device=GPU), torch.zeros(2))
    assert "--any-device" in str(caught.value) or "indices" in str(caught.value)


def test_scalars_and_indices_may_be_on_the_cpu():
    x = torch.arange(3.0, device=GPU)
    assert (x * torch.tensor(2.0))[torch.tensor([2, 1])].tolist() == [4, 2]


def test_the_other_vendor_is_absent():
    runtime, x = getattr(torch, OTHER), torch.ones(1, device=GPU)
    assert not runtime.is_available() and runtime.device_count() == 0
    assert getattr(torch.version, OTHER) is None
    for use in (lambda: torch.ones(1, device=OTHER), lambda: runtime.device(x.device)):
        with pytest.raises((AssertionError, ValueError), match="--any-device"):
            use()


def test_there_is_one_gpu():
    with pytest.raises(RuntimeError, match="out of range"):
        torch.ones(1, device=f"{GPU}:1")


def test_saving_loading_and_copying_keep_the_device():
    x = torch.arange(4.0, device=GPU)
    saved = io.BytesIO()
    torch.save([x, x[2:]], saved)

    def load(**options):
        return torch.load(io.BytesIO(saved.getvalue()), **options)

    for whole, part in (load(), copy.deepcopy([x, x[2:]])):
        part.zero_()
        assert (whole.device, whole.tolist()) == (x.device, [0, 1, 0, 0])
    assert load(map_location="cpu")[0].is_cpu
    assert torch.equal(pickle.loads(pickle.dumps(x)), x) and x.tolist() == [0, 1, 2, 3]


def test_pinned_memory():
    plain = torch.ones(4)
    pinned = [plain.pin_memory(), plain.pin_memory()[2:], torch.ones(4, pin_memory=True)]
    assert all(each.is_pinned() and each.is_cpu for each in pinned) and not plain.is_pinned()
    (batch,) = torch.utils.data.DataLoader([plain], pin_memory=True)
    assert batch.is_pinned()


def test_sparse_gradients():
    table = torch.nn.Embedding(4, 2, sparse=True, device=GPU)
    before = table.weight.detach().clone()
    for _ in range(2):
        table(torch.tensor([1, 1], device=GPU)).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    assert (before - table.weight).round()[:, 0].tolist() == [0, 4, 0, 0]
    with pytest.raises(NotImplementedError, match="sparse COO tensors only"):
        before.to_sparse_csr()
