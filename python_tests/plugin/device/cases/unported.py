"""Code written for CUDA or for CPU tensors. `test_programs.py` runs it with `--any-device`."""

import io
import threading

import pytest
import torch
import triton
import triton.language as tl
import triton.testing

import triton_grf_kernels
from support.kernel_runs import recorded_launches


@triton.jit
def add_one(x):
    tl.store(x, tl.load(x) + 1)


def cuda_only(x):
    assert x.is_cuda and x.is_xpu
    with torch.cuda.device(x.device):
        return x + torch.ones(2, device="cuda") + torch.ones(2).cuda() + torch.ones(2).to("cuda:0")


def test_cuda_names_the_xpu():
    x = torch.zeros(2, device="cuda")
    assert x.device == torch.device("xpu", 0) and x.cuda() is x.to("cuda") is x
    assert torch.nn.Linear(2, 2).cuda().weight.is_xpu and torch.tensor([1], device="cuda").is_xpu
    with torch.device("cuda"):
        assert torch.ones(1).is_xpu
    results = []
    thread = threading.Thread(target=lambda: results.append(cuda_only(x).tolist()))
    thread.start()
    thread.join()
    assert results == [[3, 3]]


def test_cudas_runtime_answers_for_the_xpu():
    from torch.cuda import is_available

    x = torch.zeros(2, device="cuda")
    assert is_available() and torch.cuda.device_count() == 1
    assert torch.cuda.get_device_capability() == (8, 0)
    assert torch.cuda.get_device_properties(x.device).multi_processor_count == 20
    assert torch.cuda.memory_allocated(x.device) == torch.cuda.memory_allocated("cuda") > 0
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(torch.cuda.Stream()):
        start.record()
        torch.cuda.synchronize("cuda")
        end.record()
    assert start.elapsed_time(end) > 0 < triton.testing.do_bench_cudagraph(lambda: None, rep=1)


def test_the_default_generator_is_the_gpus():
    torch.cuda.manual_seed(7)
    assert torch.cuda.default_generators[0].initial_seed() == 7


def test_seeds():
    def draw(seed):
        torch.cuda.manual_seed_all(seed)
        generator = torch.Generator("cuda").manual_seed(seed)
        return [torch.rand(1, device="cuda", generator=each).item() for each in (None, generator)]

    assert draw(1) == draw(1) and not {*draw(1)} & {*draw(2)}


def test_autocast():
    class Wide(torch.autograd.Function):
        forward = staticmethod(
            torch.amp.custom_fwd(lambda _, x: x * 1, device_type="cuda", cast_inputs=torch.float32)
        )

    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        assert (x @ x).dtype == torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert torch.is_autocast_enabled() and Wide.apply(x @ x).dtype == torch.float32
    assert not torch.is_autocast_enabled("cuda")


def test_map_location():
    saved = io.BytesIO()
    torch.save(torch.ones(1), saved)
    assert torch.load(io.BytesIO(saved.getvalue()), map_location="cuda").is_xpu


def test_a_kernel_for_cuda_is_called():
    x = torch.zeros(1, device="cuda")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("cos", lambda x: x + 42, "CUDA")
        assert x.cos().item() == 42
    assert x.cos().item() == 1


def test_cpu_tensors_count_as_the_xpus():
    x = torch.zeros(1)
    add_one[(1,)](x)
    assert (x + torch.ones(1, device="xpu")).item() == 2
    assert triton_grf_kernels.backend(x) == "xpu"
    with recorded_launches() as launches:
        triton_grf_kernels.smoothquant(torch.ones(1, 16), torch.ones(16))
    assert launches


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_cuda_code_compiles(backend):
    compiled = torch.compile(cuda_only, backend=backend, fullgraph=True)
    assert compiled(torch.zeros(2, device="cuda")).tolist() == [3, 3]


def test_a_graph_of_cpu_tensors_gets_the_xpus_kernels(tmp_path, monkeypatch):
    def step(x, count):
        count += 1
        return x * x + torch.arange(4)

    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))
    x, count = torch.full((4,), 3.0, requires_grad=True), torch.zeros(1)
    y = torch.compile(step, fullgraph=True)(x, count)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist(), count.item()) == ([9, 10, 11, 12], [6] * 4, 1)
    assert y.is_cpu and x.grad.is_cpu and "triton_poi" in (tmp_path / "log").read_text()
