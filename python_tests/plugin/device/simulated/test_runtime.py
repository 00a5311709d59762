"""Generators, streams, events, memory statistics, threads and forks of the simulated GPU."""

import gc
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

GPU = torch.accelerator.current_accelerator().type
runtime = getattr(torch, GPU)


def draws():
    x = torch.ones(64, device=GPU)
    return [
        each.tolist() for each in (torch.rand_like(x), F.dropout(x), torch.randperm(9, device=GPU))
    ]


def test_the_gpu_has_a_generator_of_its_own():
    torch.manual_seed(1)
    on_host, state = torch.get_rng_state(), runtime.get_rng_state()
    first, second = draws(), draws()
    assert all(one != two for one, two in zip(first, second, strict=True))
    assert torch.equal(torch.get_rng_state(), on_host)
    runtime.set_rng_state(state)
    with torch.random.fork_rng(device_type=GPU):
        assert draws() == first
    assert draws() == first
    runtime.manual_seed(2)
    assert draws() != first and runtime.initial_seed() == 2


def test_a_generators_state_is_a_seed_and_an_offset():
    generator = torch.Generator(GPU).manual_seed(5)
    first = torch.rand(4, device=GPU, generator=generator)
    seed, offset = generator.get_state().view(torch.int64).tolist()
    assert seed == 5 and offset == generator.get_offset() > 0
    generator.set_offset(0)
    assert torch.equal(torch.rand(4, device=GPU, generator=generator), first)


@pytest.mark.parametrize("module", [runtime, torch])
def test_streams_and_events(module):
    side, before = module.Stream(), torch.accelerator.current_stream()
    start, end = (module.Event(enable_timing=True) for _ in range(2))
    with side:
        assert runtime.current_stream().stream_id == side.stream_id != before.stream_id
        start.record()
        torch.ones(1, device=GPU).record_stream(side)
        time.sleep(0.01)
        end.record()
    before.wait_stream(side)
    torch.accelerator.synchronize()
    assert torch.accelerator.current_stream() == before
    assert end.query() and start.elapsed_time(end) >= 10


def test_graph_capture_is_refused():
    with pytest.raises(NotImplementedError, match="has no graphs"):
        getattr(runtime, f"{GPU.upper()}Graph")()
    assert not runtime.is_current_stream_capturing()


@pytest.mark.parametrize("module", [runtime, torch.accelerator])
def test_memory_is_counted(module):
    runtime.init()
    gc.collect()
    module.reset_peak_memory_stats()
    before, free_before = module.memory_allocated(), runtime.mem_get_info()[0]
    x = torch.empty(1000, device=GPU)
    assert module.memory_allocated() - before == free_before - runtime.mem_get_info()[0] == 4000
    del x
    assert (module.memory_allocated(), module.max_memory_allocated()) == (before, before + 4000)


def test_threads_and_the_backward_pass_have_the_gpu():
    class Shift(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, gradient: gradient + torch.ones(2, device=GPU))

    def gradient(factor):
        x = torch.zeros(2, device=GPU, requires_grad=True)
        (factor * Shift.apply(x)).sum().backward()
        return x.grad.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gradient, range(40))) == [[n + 1, n + 1] for n in range(40)]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_a_forked_child_has_the_cpu_alone():
    x = torch.ones(1, device=GPU)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        failed = pool.apply_async(eval, (f"__import__('torch').ones(1, device='{GPU}')",))
        with pytest.raises(RuntimeError, match="in forked subprocess"):
            failed.get(60)
    (batch,) = torch.utils.data.DataLoader([torch.ones(1)], num_workers=1)
    assert (batch.to(GPU) + x).item() == 2
