"""Atomics, libdevice, autotuning and the rest of what real kernels use."""

import math
import threading

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler import make_backend
from triton.language.extra import libdevice

from support.cpu_device import executing, fresh
from triton_grf._core.errors import BuildError

pytestmark = pytest.mark.usefixtures("cpu_device")


@triton.jit
def add(source, target, amount, BLOCK: tl.constexpr = 128):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(source + index) + amount)


@pytest.mark.parametrize(
    "dtype", [torch.int32, torch.int64, torch.float16, torch.float32, torch.float64]
)
def test_atomics_from_many_programs(dtype):
    @triton.jit
    def accumulate(source, out):
        index = tl.arange(0, 64)
        values = tl.load(source + tl.program_id(0) * 64 + index)
        tl.atomic_add(out + index % 8, values)
        if values.dtype != tl.float16:
            tl.atomic_max(out + 8 + index % 8, values)
            tl.atomic_min(out + 16 + index % 8, values)

    source, out = torch.randint(-5, 6, (200 * 8, 8)), torch.zeros(3, 8, dtype=dtype)
    accumulate[(200,)](source.to(dtype), out)
    assert torch.equal(out[0].long(), source.sum(0))
    if dtype is not torch.float16:
        assert torch.equal(out[1:].long(), torch.stack([source.amax(0), source.amin(0)]))


def test_a_lock_and_a_ticket_counter():
    @triton.jit
    def guarded(lock, total, tickets):
        ticket = tl.atomic_add(lock + 1, 1)
        tl.store(tickets + ticket * 128 + tl.arange(0, 128), ticket)
        # After 3.8, one that also releases lacks a barrier, and warps can see different results.
        while tl.atomic_cas(lock, 0, 1, sem="acquire") == 1:
            pass
        index = tl.arange(0, 128)
        tl.store(total + index, tl.load(total + index) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    lock, total, tickets = torch.zeros(2).int(), torch.zeros(128), torch.empty(300, 128).int()
    guarded[(300,)](lock, total, tickets)
    assert total.tolist() == [300] * 128
    assert torch.equal(tickets, torch.arange(300)[:, None].expand(300, 128))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_libdevice_and_math(dtype):
    @triton.jit
    def evaluate(source, out):
        index = tl.arange(0, 128)
        x = tl.load(source + index)
        tl.store(out + index, libdevice.tanh(x))
        tl.store(out + 128 + index, libdevice.pow(x, x))
        tl.store(out + 256 + index, libdevice.log1p(x))
        tl.store(out + 384 + index, libdevice.erfinv(x / 4))
        tl.store(out + 512 + index, libdevice.rint(x))
        tl.store(out + 640 + index, tl.erf(x) + tl.exp(x) + tl.sin(x) + tl.rsqrt(x) + tl.log2(x))

    x, out = torch.rand(128, dtype=dtype) * 3 + 0.1, torch.empty(6, 128, dtype=dtype)
    evaluate[(1,)](x, out)
    mixed = x.erf() + x.exp() + x.sin() + x.rsqrt() + x.log2()
    expected = [x.tanh(), x**x, x.log1p(), (x / 4).erfinv(), x.round(), mixed]
    torch.testing.assert_close(out, torch.stack(expected))


def test_correctly_rounded_operations_and_subnormals():
    @triton.jit
    def exact(a, b, out):
        index = tl.arange(0, 256)
        x, y = tl.load(a + index), tl.load(b + index)
        tl.store(out + index, tl.div_rn(x, y))
        tl.store(out + 256 + index, tl.sqrt_rn(x))
        tl.store(out + 512 + index, x * y)

    a, b, out = torch.rand(256), torch.randn(256), torch.empty(3, 256)
    a[0] = 1e-40
    exact[(1,)](a, b, out)
    assert out[2, 0] != 0
    assert torch.equal(out, torch.stack([a / b, a.double().sqrt().float(), a * b]))


def test_bfloat16_arithmetic_and_constants(cpu_device):
    if not make_backend(cpu_device.get_current_target()).properties.get("has_bfloat16_arithmetic"):
        pytest.skip("this release has no bf16 arithmetic")

    @triton.jit
    def evaluate(data, out, count):
        index = tl.arange(0, 256)
        x = tl.load(data + index, mask=index < count, other=float("-inf"))
        y = tl.where(x > 0, x * x, 1.5).to(tl.bfloat16)
        for _ in range(count // 100):
            y = -tl.abs(y)
        tl.store(out + index, x)
        tl.store(out + 256 + index, tl.fma(y, y, y))
        tl.store(out + 512 + index, index.to(tl.bfloat16))

    data, out = torch.randn(256).bfloat16(), torch.empty(3, 256).bfloat16()
    evaluate[(1,)](data, out, 200)
    data[200:] = -torch.inf
    y = -torch.where(data > 0, data * data, 1.5).double()
    assert torch.equal(out, torch.stack([data, y * y + y, torch.arange(256)]).bfloat16())


def test_random_numbers_are_philox():
    @triton.jit
    def draw(out, seed):
        first, second, third, fourth = tl.randint4x(seed, tl.arange(0, 2))
        tl.store(out + tl.arange(0, 2), first)
        tl.store(out + 2 + tl.arange(0, 2), second ^ third ^ fourth)

    out = torch.empty(4, dtype=torch.uint32)
    draw[(1,)](out, 0)
    # Philox4x32-10 of a zero counter and key.
    assert out[0::2].tolist() == [0x6627E8D5, 0xE169C58D ^ 0xBC57AC4C ^ 0x9B00DBD8]


@triton.jit(noinline=True)
def store_total(source, out):
    tl.store(out, tl.sum(tl.load(source + tl.arange(0, 256))))


def test_a_function_that_is_not_inlined():
    @triton.jit
    def caller(source, out):
        store_total(source, out)
        store_total(source + 256, out + 1)

    source, out = torch.arange(512), torch.empty(2, dtype=torch.int64)
    caller[(1,)](source, out)
    assert torch.equal(out, source.view(2, 256).sum(1))


def test_device_print(capfd):
    @triton.jit
    def show(source):
        tl.device_print("value", tl.load(source + tl.arange(0, 64)))

    show[(1,)](torch.arange(64, dtype=torch.int32) - 50, num_warps=2)
    assert "idx ( 8) value: -42" in capfd.readouterr().out


def test_autotuning_runs_each_config_and_restores_values():
    configs = [triton.Config({"BLOCK": block}, num_warps=2) for block in (64, 128)]

    @triton.autotune(configs, key=[], restore_value=["data"])
    @triton.jit
    def increment(data, BLOCK: tl.constexpr):
        tl.atomic_add(data + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1)

    data = torch.zeros(256, dtype=torch.int32)
    increment[lambda config: (256 // config["BLOCK"],)](data)
    assert data.tolist() == [1] * 256
    assert [0 < times[0] < math.inf for times in increment.configs_timings.values()] == [True] * 2


@triton.jit
def transpose(source, target, SIZE: tl.constexpr):
    index = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    values = tl.load(source + index)
    tl.store(target + index, tl.gather(values, SIZE - 1 - index // SIZE, 0))


@pytest.mark.parametrize(("device", "fits"), [("bmg", False), ("cri", True)])
def test_shared_memory_is_limited_as_on_the_named_gpu(device, fits):
    source, target = torch.randn(256, 256), torch.empty(256, 256)
    with executing(device):
        launch = fresh(transpose)[(1,)]
        if fits:
            assert launch(source, target, 256, num_warps=32).metadata.shared >= 256 * 1024
            assert torch.equal(target, source.flip(0))
        else:
            with pytest.raises(triton.OutOfResources, match=r"shared memory.*131072"):
                launch(source, target, 256, num_warps=32)


def test_launches_from_several_threads():
    source, targets = torch.zeros(128), torch.zeros(4, 50, 128)
    add[(1,)](source, targets, 0.5)

    def work(thread):
        for step in range(50):
            add[(1,)](source, targets[thread, step], thread * 50.0 + step)

    threads = [threading.Thread(target=work, args=(thread,)) for thread in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert torch.equal(targets, torch.arange(200.0).view(4, 50, 1).expand(4, 50, 128))


def test_launch_hooks_surround_the_launch(monkeypatch):
    target, seen = torch.zeros(128), []
    for hook in ("launch_enter_hook", "launch_exit_hook"):
        monkeypatch.setattr(
            triton.knobs.runtime if hasattr(triton, "knobs") else triton.compiler.CompiledKernel,
            hook,
            lambda metadata: seen.append((metadata.get()["name"], target[0].item())),
        )
    add[(1,)](target, target, 0.5)
    assert seen == [("add", 0), ("add", 0.5)]


def test_inline_assembly_is_refused():
    @triton.jit
    def assembled(data):
        value = tl.load(data + tl.arange(0, 32))
        text: tl.constexpr = "mov (M1_NM, 32) $0(0,0)<1> $1(0,0)<1;1,0>"
        value = tl.inline_asm_elementwise(text, "=rw,rw", [value], tl.float32, True, 1)
        tl.store(data + tl.arange(0, 32), value)

    with pytest.raises(BuildError, match="assembled cannot run on the CPU device: it has inline"):
        assembled[(1,)](torch.zeros(32))
