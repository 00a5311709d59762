"""The patches sit in every program's `torch.compile`, so another torch must get through."""

import functools
import pickle
import sys
from types import SimpleNamespace

import pytest
import triton  # noqa: F401

from triton_grf._compat.inductor import workers
from triton_grf._compat.inductor.attach import TABLE
from triton_grf._compat.inductor.patching import patch_on_import
from triton_grf._core import log
from triton_grf._patching.patches import PatchTable

KERNEL = SimpleNamespace(arg_names=["x"], metadata=None)
CONFIG = SimpleNamespace(kwargs={"BLOCK": 8})
AUTOTUNER = SimpleNamespace(fn=KERNEL, inductor_meta={}, device_props=SimpleNamespace(type="xpu"))
ARGUMENTS = {
    "triton_hash_with_backend": (),
    "call_triton_kernel": (None, SimpleNamespace(kernel=KERNEL), (), {}, None),
    "generate_ttir": (KERNEL, {}),
    "user_defined_kernel_grid_fn_code": ("name", [CONFIG]),
    "_create_compile_meta": (AUTOTUNER, CONFIG),
    "_create_compile_options": (AUTOTUNER, CONFIG),
    "_precompile_worker": (AUTOTUNER,),
    "save_gpu_kernel": (AUTOTUNER, 0, SimpleNamespace(bin=KERNEL)),
    "load_autotuners": (None, [object()]),
}


def later(*args, added):
    """Any function of torch's, after it has gained a parameter."""
    return {"added": added}


def wrapped(name, original):
    (patch,) = [patch for patch in TABLE.patches if patch.target.endswith(name)]
    return patch.wrapper(original)


@pytest.fixture(autouse=True)
def no_xpu(monkeypatch):
    for module in ("workers", "keys"):
        monkeypatch.setattr(f"triton_grf._compat.inductor.{module}.compiles_for_xpu", lambda: False)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_new_parameter_is_passed_on(name):
    original = later if ARGUMENTS[name] else functools.cache(later)
    assert wrapped(name, original)(*ARGUMENTS[name], added=1) == {"added": 1}


def test_a_job_passes_new_parameters_on():
    job = workers.Job(dict)
    assert job(added=1) == pickle.loads(pickle.dumps(job))(added=1) == {"added": 1}


def test_a_workers_warnings_reach_the_parent(monkeypatch):
    monkeypatch.setattr(workers, "compiles_for_xpu", lambda: True)
    job = pickle.loads(pickle.dumps(workers.Job(log.warn_once)))
    with pytest.warns(RuntimeWarning):
        reply = pickle.dumps(job("a bundle is damaged"))
    monkeypatch.setattr(log, "_warned", set())
    with pytest.warns(RuntimeWarning, match="a bundle is damaged"):
        assert pickle.loads(reply) is None


def moved_to(module, part):
    """Those of the plugin's patches whose targets have `part`, aimed at another module."""
    patches = [patch for patch in TABLE.patches if part in patch.target]
    names = [patch.target.partition(":")[2] for patch in patches]
    return PatchTable(
        "", tuple(p._replace(target=f"{module}:{n}") for p, n in zip(patches, names, strict=True))
    )


def test_a_module_that_lacks_a_target_is_one_warning_and_stays_as_it_is(monkeypatch):
    module = SimpleNamespace(generate_ttir=later)
    monkeypatch.setitem(sys.modules, "other_torch", module)
    with pytest.warns(RuntimeWarning, match="TritonHOPifier.*torch.compile is partial"):
        patch_on_import(moved_to("other_torch", "triton_kernel_wrap"))
    assert module.generate_ttir is later


def test_a_cached_graph_does_not_bring_back_a_kernel_whose_rebuild_was_interrupted():
    def cached(name, interrupted):
        decision = {"name": name, "builds": [{"mode": 256, "interrupted": interrupted}]}
        result = SimpleNamespace(kernel=SimpleNamespace(triton_grf_decision=decision))
        return SimpleNamespace(kernel_name=name, kernel=SimpleNamespace(compile_results=[result]))

    restore = wrapped("load_autotuners", lambda cls, given: [each.kernel_name for each in given])
    assert restore(None, [cached("whole", False), cached("disturbed", True)]) == ["whole"]
