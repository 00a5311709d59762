"""Backend choice, op dispatch, caching and launches, with no real or simulated GPU."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

import triton_grf_kernels as kernels
from support.kernel_compile import backend_for, standing_in_for
from triton_grf_kernels import _backend, _compat, _layouts
from triton_grf_kernels._launch import Launch


def python(*arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2]), **environment}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def test_importing_the_package_loads_nothing_heavy():
    loaded = python("-c", "import sys, triton_grf_kernels; print(*sys.modules)").split()
    assert not {"torch", "triton", "triton_grf"} & set(loaded)


def test_a_name_can_first_be_used_inside_a_compiled_function():
    script = """
import torch, triton_grf_kernels as kernels
f = torch.compile(lambda x: kernels.smoothquant(x, x), fullgraph=True, backend="eager")
print(f(torch.ones(2))[0].tolist())
"""
    assert python("-c", script) == "[127, 127]\n"


def test_every_public_name_resolves():
    assert all(callable(getattr(kernels, name)) for name in dir(kernels))
    assert not hasattr(kernels, "missing")


@pytest.fixture
def pretend(monkeypatch):
    """Makes PyTorch report these kinds of GPU, with device 1 current."""
    properties = SimpleNamespace(
        sub_group_sizes=[16, 32],
        gpu_subslice_count=20,
        gcnArchName="gfx942:sramecc+:xnack-",
        multi_processor_count=100,
        major=9,
        minor=0,
    )

    def install(*kinds, hip=None):
        monkeypatch.setattr(torch.version, "hip", hip)
        for kind in ("xpu", "cuda"):
            runtime = getattr(torch, kind)
            monkeypatch.setattr(runtime, "is_available", lambda kind=kind: kind in kinds)
            monkeypatch.setattr(runtime, "current_device", lambda: 1)
            monkeypatch.delattr(torch._C, f"_{kind}_getDevice", raising=False)
            monkeypatch.setattr(runtime, "get_device_properties", lambda device: properties)

    monkeypatch.setattr(_backend, "_other_backend", _backend._other_backend.__wrapped__)
    return install


@pytest.mark.parametrize(
    ("kinds", "hip", "name", "device", "arch"),
    [
        (("xpu", "cuda"), None, "xpu", "xpu:1", "xe_hpc"),
        (("cuda",), None, "cuda", "cuda:1", "sm_90"),
        (("cuda",), "7.0", "rocm", "cuda:1", "gfx942"),
        ((), None, "reference", "cpu", ""),
    ],
)
def test_default_order(pretend, kinds, hip, name, device, arch):
    pretend(*kinds, hip=hip)
    assert (kernels.backend(), kernels.default_device()) == (name, torch.device(device))
    assert _backend.backend_of(torch.device(device)).arch == arch


def test_a_named_device_or_a_tensor_beats_the_default(pretend):
    pretend("xpu", "cuda")
    assert kernels.backend("cuda") == "cuda"
    assert kernels.backend(torch.zeros(1)) == kernels.backend("cpu:0") == "reference"


def test_a_missing_device_is_an_error(pretend):
    pretend("cuda")
    with pytest.raises(ValueError, match="finds no xpu device"):
        kernels.backend("xpu")


@pytest.mark.parametrize(("name", "arch"), [("bmg", "xe_hpc"), ("dg2", "xe_hpg")])
def test_cpu_tensors_get_the_backend_of_a_driver_that_accepts_them(name, arch):
    with standing_in_for(name):
        assert kernels.backend("cpu") == "xpu"
        found = _backend.backend_of(torch.device("cpu"))
    assert (found.arch, found.cores) == (arch, backend_for(name).cores)
    assert kernels.backend("cpu") == "reference"


def test_asking_for_the_backend_starts_no_driver_and_needs_no_plugin():
    script = """
import sys, triton_grf_kernels as kernels
from triton.backends import backends
for backend in backends.values():
    backend.driver.is_active = sys.exit
print(kernels.backend("cpu"), "triton_grf" in sys.modules)
"""
    assert python("-c", script) == "reference False\n"


def test_plain_calls_skip_the_dispatcher_but_a_profiler_sees_them():
    call = kernels.smoothquant, torch.ones(2, 4), torch.ones(4)
    with mock.patch.object(torch._ops.OpOverload, "__call__", side_effect=AssertionError):
        assert call[0](*call[1:])[0].tolist() == [[127] * 4] * 2
    with torch.autograd.profiler.profile() as profile:
        call[0](*call[1:])
    assert "triton_grf::smoothquant" in {event.name for event in profile.function_events}


def test_a_call_is_prepared_once_per_layout_and_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(_layouts, "_MOST_CACHED_LAYOUTS", 3)
    made = []
    prepare = _layouts.cached_by_layout(lambda backend, x: made.append(x) or len(made))
    square = torch.zeros(2, 2)
    calls = square, square.clone(), square.t(), square.half(), square, square[0], square
    assert [prepare(x) for x in calls] == [1, 1, 2, 3, 1, 4, 5]


@pytest.mark.parametrize(("name", "through_jit"), [("cuda", 2), ("rocm", 4)])
def test_launches_go_to_the_tensors_device_and_reuse_each_variant(
    pretend, monkeypatch, name, through_jit
):
    pretend("cuda")
    monkeypatch.setattr(_compat, "_knobs", None)
    current, seen = [1], []
    kernel = mock.MagicMock(arg_names=["x", "n"])
    kernel.run.side_effect = lambda *_, **__: seen.append(current[-1]) or mock.DEFAULT
    runner = kernel.run.return_value.__getitem__.return_value
    runner.side_effect = lambda x, n: seen.append(current[-1])
    guard = mock.MagicMock()
    guard.return_value.__enter__.side_effect = lambda: current.append(guard.call_args.args[0])
    guard.return_value.__exit__.side_effect = lambda *_: current.pop() and None
    x = torch.zeros(8)
    with mock.patch.multiple(torch.cuda, device=guard, current_device=lambda: current[-1]):
        launch = Launch(kernel, _backend.Backend(name, torch.device("cuda:3")), (1,), n=5)
        for tensor in (x, x[4:], x[1:], x[2:]):
            launch(tensor)
    assert (seen, current) == ([3] * 4, [1])
    assert kernel.run.call_count == through_jit


def test_a_repeated_launch_passes_addresses_and_still_calls_hooks(pretend, monkeypatch):
    pretend("cuda")
    knobs = SimpleNamespace(launch_enter_hook=SimpleNamespace(calls=[]), launch_exit_hook=None)
    monkeypatch.setattr(_compat, "_knobs", knobs)
    monkeypatch.setattr(_compat, "triton", mock.MagicMock())
    kernel = mock.MagicMock(arg_names=["x", "y", "n"])
    compiled, x = kernel.run.return_value, torch.zeros(8)
    backend = _backend.Backend("cuda", torch.device("cuda:1"))
    launch = Launch(kernel, backend, (7,), same_types=True, n=5)
    for tensor in (x[1:], x, x[4:], x[2:]):
        launch(tensor, None)
    aligned, misaligned = (call.args for call in compiled.run.call_args_list)
    assert aligned[:3] + aligned[9:] == (7, 1, 1, x[4:].data_ptr(), None, 5)
    assert misaligned[9].data_ptr() == x[2:].data_ptr() and kernel.run.call_count == 2
    knobs.launch_enter_hook.calls.append(print)
    launch(x, None)
    compiled[7, 1, 1].assert_called_once_with(x.data_ptr(), None, 5)


LARGE_GRF_SCRIPT = """
import torch, triton, triton.language as tl
from support.kernel_compile import backend_for, compile_launches
from triton_grf_kernels._launch import Launch

@triton.jit
def fill(x):
    tl.store(x, 1.0)

launch = Launch(fill, backend_for("bmg"), (1,), large_grf=True)
print(compile_launches("bmg", lambda: launch(torch.zeros(1)))[0].registers)
"""


def test_large_grf_is_honoured_under_the_stock_policy(tmp_path):
    script = tmp_path / "fill.py"
    script.write_text(LARGE_GRF_SCRIPT)
    assert python(script, TRITON_INTEL_LARGE_GRF="stock") == "256\n"


@pytest.mark.parametrize(
    ("known", "spelled"),
    [
        (
            {"grf_mode": ("small", "large", "auto", "default"), "threads_per_warp": 32},
            {"grf_mode": "large", "threads_per_warp": 16},
        ),
        ({"grf_mode": "default", "warp_size": 32}, {"grf_mode": "256", "warp_size": 16}),
    ],
)
def test_with_no_plugin_intels_options_take_the_releases_own_spelling(known, spelled):
    kernel = mock.MagicMock(arg_names=[])
    with mock.patch("triton_grf_kernels._compat.triton") as stock:
        parse_options = stock.compiler.make_backend.return_value.parse_options
        parse_options.return_value = SimpleNamespace(**known)
        for name in ("xpu", "cuda"):
            backend = _backend.Backend(name, torch.device("cpu"))
            Launch(kernel, backend, (1,), large_grf=True, simd_width=16)()
    plain = {"grid": (1, 1, 1), "warmup": False}
    assert kernel.run.call_args_list == [mock.call(**plain, **spelled), mock.call(**plain)]
