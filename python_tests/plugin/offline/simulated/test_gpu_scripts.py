"""What unmodified GPU scripts do. These run under `triton-grf run`."""

import io
import threading

import pytest
import torch
import triton
import triton.testing

either_gpu = pytest.mark.parametrize("gpu", ["cuda", "xpu"])


@either_gpu
def test_every_way_to_name_a_device(gpu):
    plain = torch.ones(2)
    tensors = [
        torch.ones(2, device=gpu),
        torch.ones(2, device=f"{gpu}:0"),
        torch.ones(2, device=torch.device(gpu, 0)),
        torch.ones(2, device=torch.device(type=gpu)),
        torch.ones(2, device=0),
        torch.ones(2, pin_memory=True).pin_memory(),
        torch.tensor([1.0, 1.0], device=gpu),
        torch.ones_like(plain, device=gpu),
        plain.new_ones(2, device=gpu),
        plain.to(gpu),
        plain.to(device=gpu, non_blocking=True),
        plain.half().to(gpu, torch.float32),
        getattr(plain, gpu)(),
        getattr(plain, gpu)(0, non_blocking=True),
        torch.ops.aten.ones.default([2], device=torch.device(gpu)),
    ]
    for tensor in tensors:
        assert (tensor.tolist(), tensor.dtype) == ([1, 1], torch.float32)
        assert tensor.device == torch.device(gpu)
        assert tensor.device == triton.runtime.driver.active.get_active_torch_device()
        assert tensor.is_cuda and tensor.is_xpu


def test_meta_tensors_and_bad_names_are_left_alone():
    assert not torch.empty(1, device="meta").is_cuda
    with pytest.raises(RuntimeError, match="xpuu"):
        torch.empty(1, device="xpuu")


@either_gpu
def test_a_transfer_is_a_copy(gpu):
    reference = torch.zeros(2)
    there = torch.zeros(2, device=gpu)
    active = triton.runtime.driver.active.get_active_torch_device()
    for device in (gpu, torch.device(gpu), there.device, active):
        reference.to(device).add_(1)
    for moved in (there.cpu(), there.to("cpu"), there.to(device="cpu"), there.cpu().to(gpu)):
        moved += 1
    assert reference.tolist() == there.tolist() == [0, 0]
    assert reference.to(reference.device) is reference
    assert torch.zeros(2, device=gpu, requires_grad=True).to(gpu).is_leaf


@either_gpu
def test_a_tensor_that_is_on_the_gpu_is_not_copied_there(gpu):
    x = torch.zeros(4, device=gpu)
    made = (torch.zeros(4).to(gpu), torch.empty_like(x), torch.zeros(4, device=x.device))
    derived = (x[::2], x + 1, x.half(), torch.cat([x, x]), x.sort().indices)
    for tensor in (x, *made, *derived):
        assert tensor.to(gpu) is tensor.to(x.device) is getattr(tensor, gpu)() is tensor
    for on_host in (x.cpu(), torch.zeros_like(x, device="cpu"), torch.zeros(4).copy_(x)):
        assert on_host.to(gpu) is not on_host


def test_tensors_without_a_plain_storage():
    x = torch.ones(2, 2, device="xpu")
    assert (2 * x.to_sparse()).to_dense().sum() == 8
    assert torch.func.vmap(torch.func.grad(lambda row: (row * row).sum()))(x).sum() == 8
    assert x.to("meta").device.type == "meta"


@either_gpu
def test_modules_move(gpu):
    for layer in (
        torch.nn.Linear(2, 2).to(gpu),
        torch.nn.Linear(2, 2).to(device=gpu),
        torch.nn.Linear(2, 2, device=gpu),
        getattr(torch.nn.Linear(2, 2), gpu)(),
    ):
        optimizer = torch.optim.AdamW(layer.parameters())
        before = layer.bias.detach().clone()
        layer(torch.ones(2, device=gpu)).sum().backward()
        optimizer.step()
        assert (layer.bias < before).all()


@either_gpu
def test_default_device(gpu):
    torch.set_default_device(gpu)
    try:
        assert torch.ones(1).is_xpu
    finally:
        torch.set_default_device(None)
    with torch.device(gpu):
        assert torch.ones(1).is_cuda


@either_gpu
def test_seeds_and_generators(gpu):
    def draw(seed):
        getattr(torch, gpu).manual_seed(seed)
        generator = torch.Generator(device=gpu).manual_seed(seed)
        assert isinstance(generator, torch.Generator)
        return torch.rand(1, device=gpu).item(), torch.rand(1, generator=generator).item()

    assert draw(1) == draw(1)
    assert all(one != two for one, two in zip(draw(1), draw(2), strict=True))


@either_gpu
def test_autocast_and_gradient_scaling(gpu):
    x = torch.ones(2, 2, device=gpu)
    with torch.autocast(gpu):
        assert (x @ x).dtype == torch.float16
    with torch.amp.autocast(device_type=gpu, dtype=torch.bfloat16):
        assert (x @ x).dtype == torch.bfloat16
    assert torch.amp.GradScaler(gpu, init_scale=4).scale(x).max() == 4


@either_gpu
def test_a_library_sees_that_autocast_is_on(gpu):
    def cast(x):
        return x.to(torch.get_autocast_dtype(gpu)) if torch.is_autocast_enabled(gpu) else x

    def function(x):
        with torch.autocast(gpu, torch.bfloat16):
            with torch.autocast(gpu, enabled=False):
                exempt = cast(x)
            return cast(x), exempt

    x = torch.ones(1, device=gpu)
    for form in (function, torch.compile(function, backend="aot_eager", fullgraph=True)):
        assert [each.dtype for each in form(x)] == [torch.bfloat16, torch.float32]
        assert cast(x) is x and torch.get_autocast_dtype(gpu) == torch.float16


@either_gpu
def test_every_way_to_select_a_device(gpu):
    runtime = getattr(torch, gpu)
    with runtime._DeviceGuard(0), torch.accelerator.device_index(0):
        runtime.manual_seed(7)
        assert runtime.initial_seed() == 7


@either_gpu
def test_map_location(gpu):
    saved = io.BytesIO()
    torch.save(torch.ones(1), saved)
    saved.seek(0)
    assert torch.load(saved, map_location=gpu).item() == 1


@pytest.mark.parametrize("name", ["cuda", "xpu", "cpu"])
def test_runtime_calls(name):
    runtime = getattr(torch, name)
    assert runtime.is_available() and runtime.device_count() == 1
    assert runtime.get_device_properties(0).gpu_subslice_count == 20
    assert "bmg" in runtime.get_device_name()
    start, end = (runtime.Event(enable_timing=True) for _ in range(2))
    assert isinstance(start, runtime.Event)
    with runtime.device(0), runtime.Stream():
        start.record()
        runtime.synchronize()
        end.record()
    assert start.elapsed_time(end) > 0


def test_portable_code_takes_its_xpu_branch():
    def choose():
        return "cuda" if torch.cuda.is_available() else "xpu"

    assert choose() == "xpu"


def test_torch_itself_sees_no_gpu():
    inside_torch = {"__name__": "torch.anything", "torch": torch}
    questions = (
        "torch.cuda.is_available(), torch.xpu.is_available(), torch.xpu.device_count(), "
        "torch.ones(1).is_cuda, torch.device('xpu').type"
    )
    assert eval(questions, inside_torch) == (False, False, 0, False, "xpu")


def gpu_only(x):
    assert x.is_cuda and x.is_xpu
    return x + torch.ones(2, device="cuda") + torch.ones(2).xpu() + torch.ones(2).to("xpu")


def test_backward_passes_custom_operators_and_threads():
    class Shift(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, gradient: gpu_only(gradient))

    x = torch.zeros(2, device="xpu", requires_grad=True)
    Shift.apply(x).sum().backward()
    assert x.grad.tolist() == [4, 4]

    operator = torch.library.custom_op(
        "cases::shift", gpu_only, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    assert operator(torch.zeros(2)).tolist() == [3, 3]

    results = []
    thread = threading.Thread(target=lambda: results.append(gpu_only(torch.zeros(2)).tolist()))
    thread.start()
    thread.join()
    assert results == [[3, 3]]


def test_dynamo_traces_gpu_code_whole():
    def function(x):
        with torch.autocast("cuda", torch.bfloat16):
            return gpu_only(x).unflatten(0, (1, 2)) @ torch.ones(2, 1, device=torch.device("xpu"))

    result = torch.compile(function, backend="aot_eager", fullgraph=True)(torch.zeros(2))
    assert (result.item(), result.dtype) == (6, torch.bfloat16)


def test_dynamo_under_a_default_device():
    with torch.device("xpu"):
        assert torch.compile(gpu_only, backend="eager", fullgraph=True)(torch.zeros(2)).sum() == 6


@either_gpu
def test_runtime_calls_inside_compiled_code(gpu):
    runtime = getattr(torch, gpu)

    def function(x):
        with runtime.device(x.device):
            x = x + 1
        runtime.synchronize()
        return x + runtime.get_device_properties(0).multi_processor_count

    assert torch.compile(function, backend="aot_eager")(torch.zeros(1, device=gpu)).item() == 21


def test_do_bench():
    calls = []
    assert triton.testing.do_bench(lambda: calls.append(1)) > 0
    median, low, high = triton.testing.do_bench(lambda: None, quantiles=[0.5, 0.2, 0.8])
    assert low <= median <= high
    assert 1 < len(calls) < 10
