import json
import sys

import pytest

from support.processes import log_records, output, python, run

# No mention of the plugin: a real GPU's target, with Triton's SYCL helper answered.
UNMODIFIED = """
import multiprocessing, types
import triton, triton.language as tl
from support.null_driver import TARGETS

@triton.jit
def bump(x, N: tl.constexpr):
    tl.store(x, tl.load(x) + N)

def build(n):
    names = triton.backends.backends["intel"].compiler.parse_target.__globals__
    parser = types.SimpleNamespace(parse_device_arch=lambda architecture: "bmg")
    names["compile_module_from_src"] = lambda src, name: parser
    source = triton.compiler.ASTSource(bump, {"x": "*i32", "N": "constexpr"}, {"N": n})
    triton.compile(source, target=TARGETS["xpu"], options={"generate_native_code": True})

if __name__ == "__main__":
    build(0)
    for n, method in enumerate(["fork", "spawn"], 1):
        child = multiprocessing.get_context(method).Process(target=build, args=(n,))
        child.start()
        child.join()
"""
LOADED = "import json, sys; print(json.dumps(sorted(sys.modules)))"


def test_the_variable_reaches_an_unmodified_script_and_its_children(tmp_path, cold_cache):
    script, log = tmp_path / "script.py", tmp_path / "new folder" / "log"
    script.write_text(UNMODIFIED)
    result = run(
        [sys.executable, script], TRITON_INTEL_LARGE_GRF="always", TRITON_INTEL_GRF_LOG=log
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert [record["grf"] for record in log_records(log)] == [256] * 3


@pytest.mark.parametrize("value", [None, "", "  "])
def test_unset_nothing_is_imported(value):
    modules = json.loads(output(python(LOADED, TRITON_INTEL_LARGE_GRF=value)))
    assert not [name for name in modules if name.startswith(("triton", "torch"))]


def test_importing_the_plugin_imports_nothing_heavy():
    modules = json.loads(output(python(f"import triton_grf; {LOADED}")))
    assert not {"triton", "torch", "yaml", "subprocess", "dataclasses"} & set(modules)


def test_importing_torch_and_triton_does_not_look_for_a_compiler():
    source = f"import torch, triton; {LOADED}"
    modules = json.loads(output(python(source, TRITON_INTEL_LARGE_GRF="spill")))
    assert not {"triton_grf._native.locate", "msgspec", "psutil"} & set(modules)


def test_an_owners_process_imports_none_of_the_tools(cold_cache):
    source = f"""
    import torch._inductor.runtime.triton_heuristics
    from support import null_driver
    from support.load_path import launch_row
    null_driver.activate("xpu")
    launch_row(block=256), launch_row(block=256, generate_native_code=True)
    {LOADED}
    """
    modules = json.loads(output(python(source, TRITON_INTEL_LARGE_GRF="fit")))
    packages = {name.removeprefix("triton_grf.").removeprefix("_compat.") for name in modules}
    assert {"_compat", "inductor"} <= packages
    tools = {"capture", "device", "offline", "probe", "_cpu", "_report", "_doctor", "_cli"}
    assert not packages & tools


@pytest.mark.parametrize("imports", ["import triton, triton_grf", "import triton_grf, triton"])
def test_the_import_activates_in_either_order(imports):
    source = f"""{imports}
from support.samples import CLEAN, decide_row
print(decide_row(**CLEAN, large_grf=True)["grf"], type(triton.__loader__).__name__)"""
    assert output(python(source)).split() == ["256", "SourceFileLoader"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (
            {"TRITON_INTEL_LARGE_GRF": "alwys"},
            ["TRITON_INTEL_LARGE_GRF", "'alwys'", "always, never"],
        ),
        ({"TRITON_INTEL_GRF_PREDICT": "nope"}, ["TRITON_INTEL_GRF_PREDICT", "'nope'"]),
        ({"TRITON_INTEL_GRF_TIMEOUT": "-1"}, ["TRITON_INTEL_GRF_TIMEOUT", "seconds"]),
        (
            {"TRITON_INTEL_LARGE_GRF": "", "TRITON_INTEL_GRF_AUTOTUNE": "pruned"},
            ["TRITON_INTEL_GRF_AUTOTUNE", "'pruned'", "all, prune, first"],
        ),
    ],
)
def test_a_typo_fails_the_import_of_triton(variables, words):
    variables = {"TRITON_INTEL_LARGE_GRF": "spill", **variables}
    result = python("print('start'); import triton; print('imported')", **variables)
    assert (result.returncode, result.stdout) == (1, "start\n")
    assert all(word in result.stderr.splitlines()[-1] for word in words)


def test_an_unwritable_log_warns_once_and_fails_nothing(tmp_path):
    source = "from support.samples import *; compile_row(**CLEAN); compile_row(**CLEAN)"
    result = python(source, TRITON_INTEL_GRF_LOG=tmp_path, PYTHONWARNINGS="error::RuntimeWarning")
    assert result.returncode == 0
    assert result.stderr.count("cannot write the decision log") == 1


def test_an_autotuner_takes_the_option_and_skips_what_does_not_fit(tmp_path):
    source = """
    import torch, triton, triton_grf
    from support.releases import shape_under_test
    from support.samples import hold_row
    from triton_grf._compat.offline.driver import OfflineDriver
    from triton_grf._core.simulation import Simulation

    OfflineDriver(Simulation("bmg")).activate()
    large = {"large_grf": True, shape_under_test().simd_option: 16}
    configs = [triton.Config(large, num_warps=n) for n in (64, 8)]
    tuned = triton.autotune(configs, key=[])(hold_row)
    kernel = tuned[(1,)](torch.zeros(256), HEAD=128, TAIL=128)
    print(tuned.best_config.num_warps, kernel.n_regs)
    """
    assert output(python(source)).split() == ["8", "256"]
