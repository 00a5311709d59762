"""The adaptations sit in every program's `torch.compile`, so another torch must get through."""

import functools
import pickle
from types import SimpleNamespace

import pytest

from triton_grf._inductor import attach as inductor
from triton_grf._inductor import options as inductor_options
from triton_grf._inductor import workers as inductor_workers

KERNEL = SimpleNamespace(arg_names=["x"], metadata=None)
CONFIG = SimpleNamespace(kwargs={"BLOCK": 8})


def later(*args, added):
    """Any function of torch's, after it has gained a parameter."""
    return {"added": added}


def with_methods(*names, **attributes):
    return type("Torch", (), {**dict.fromkeys(names, later), **attributes})


def test_tracing_passes_new_parameters_on():
    wrap = SimpleNamespace(TritonHOPifier=with_methods("call_triton_kernel"), generate_ttir=later)
    inductor_options.adapt_tracing(wrap)
    variable = SimpleNamespace(kernel=KERNEL)
    assert wrap.TritonHOPifier().call_triton_kernel(variable, (), {}, None, added=1) == {"added": 1}
    assert wrap.generate_ttir(KERNEL, {}, added=1) == {"added": 1}


@pytest.mark.parametrize("gpu", ["cuda", "xpu"])
def test_compiling_passes_new_parameters_on(gpu):
    methods = ("_create_compile_meta", "_create_compile_options")
    autotuner = with_methods(*methods, fn=KERNEL, device_props=SimpleNamespace(type=gpu))
    inductor_options.adapt_compiling(SimpleNamespace(CachingAutotuner=autotuner))
    for method in methods:
        assert getattr(autotuner(), method)(CONFIG, added=1) == {"added": 1}


def test_keys_and_jobs_pass_new_parameters_on(monkeypatch):
    monkeypatch.setattr(inductor_workers, "compiles_for_xpu", lambda: False)
    torch = SimpleNamespace(
        triton_hash_with_backend=functools.cache(later), _worker_compile_triton=dict
    )
    inductor._key_kernels(torch)
    inductor_workers.adapt_submitting(torch)
    job = torch._worker_compile_triton
    for function in (torch.triton_hash_with_backend, job, pickle.loads(pickle.dumps(job))):
        assert function(added=1) == {"added": 1}


def test_restored_kernels_of_another_shape_are_only_not_logged():
    bundler = with_methods(load_autotuners=classmethod(later))
    inductor._report_restored_kernels(SimpleNamespace(TritonBundler=bundler))
    assert bundler.load_autotuners([object()], added=1) == {"added": 1}


def test_a_torch_from_before_the_static_launcher_is_left_alone():
    bundler = with_methods()
    inductor._report_restored_kernels(SimpleNamespace(TritonBundler=bundler))
    assert not hasattr(bundler, "load_autotuners")
