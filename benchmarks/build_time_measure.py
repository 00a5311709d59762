"""Times one kernel's builds: Triton's stock sequence, and the plugin's, one beside the other."""

import os
import resource
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import triton

import triton_grf
from triton_grf._core.devices import LARGE_GRF, SMALL_GRF, require_device
from triton_grf._core.flags import with_mode
from triton_grf._native import zebin
from triton_grf._native.locate import require_ocloc
from triton_grf._native.ocloc import OUTPUT_NAME, compile_arguments
from triton_grf._native.workers import POOL
from triton_grf._offline.target import target_for
from triton_grf._triton import stages

_forecasts = []


def start(scratch):
    """Make every compile cold, and take note of each forecast and its cost."""
    os.environ.update(TRITON_CACHE_DIR=str(scratch), TRITON_ALWAYS_COMPILE="1")
    forecast = stages.forecast

    def timed(*arguments):
        began = time.perf_counter()
        verdict = forecast(*arguments)
        _forecasts.append((verdict, time.perf_counter() - began))
        return verdict

    stages.forecast = timed


def _cpu_seconds():
    """Of this process, and of the compilers: finished children and workers, once those are idle."""
    for thread in threading.enumerate():
        if thread.name.startswith("triton-grf"):
            thread.join()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    stats = (Path(f"/proc/{pid}/stat").read_text() for pid in POOL.process_ids())
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:13])
    workers = ticks / os.sysconf("SC_CLK_TCK")
    return time.process_time(), children.ru_utime + children.ru_stime + workers


def _cpu_since(before):
    own, compilers = (now - then for now, then in zip(_cpu_seconds(), before, strict=True))
    return {"cpu": own + compilers, "compiler_cpu": compilers}


def stock_compile(case, target):
    untouched = type(target)(
        target.backend, {**target.arch, "triton_grf_spirv_only": True}, target.warp_size
    )
    return triton.compile(case.source, target=untouched, options=case.options)


def ocloc(spirv, device, mode):
    """One ocloc process, as Triton starts it. A failed build counts as an endless spill."""
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.spv").write_bytes(spirv)
        arguments = compile_arguments("kernel.spv", device, with_mode("", mode))
        done = subprocess.run(
            [*require_ocloc(device).command, *arguments], cwd=folder, capture_output=True
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            return {"seconds": seconds, "spill": float("inf"), "grf": None}
        facts = zebin.read_facts(next(Path(folder).glob(f"{OUTPUT_NAME}*")).read_bytes())
    return {"seconds": seconds, "spill": facts.spill_bytes, "grf": facts.grf}


def stock_can_build(case, device):
    """Some kernels need what a device lacks: dg2 has no fp64, which `sqrt_rn` uses."""
    try:
        spirv = stock_compile(case, target_for(require_device(device))).asm["spv"]
    except RuntimeError:
        return False
    return ocloc(spirv, device, "default")["grf"] is not None


def _stock(case, device):
    cpu, began = _cpu_seconds(), time.perf_counter()
    spirv = stock_compile(case, target_for(require_device(device))).asm["spv"]
    triton_seconds = time.perf_counter() - began
    builds = [ocloc(spirv, device, "default")]
    if builds[0]["spill"]:
        builds.append(ocloc(spirv, device, LARGE_GRF))
    native = sum(build["seconds"] for build in builds)
    return spirv, {
        "triton": triton_seconds,
        "native": native,
        "whole": triton_seconds + native,
        **_cpu_since(cpu),
        "first_spill": builds[0]["spill"],
        "spill": builds[-1]["spill"],
        "last_seconds": builds[-1]["seconds"],
    }


def _plugin(case, target, policy):
    _forecasts.clear()
    cpu, began = _cpu_seconds(), time.perf_counter()
    options = {**case.options, "large_grf": policy}
    kernel = triton.compile(case.source, target=target, options=options)
    if triton_grf.decision(kernel) is None:
        kernel._init_handles()
    whole = time.perf_counter() - began
    decision = triton_grf.decision(kernel)
    analysis = sum(seconds for _, seconds in _forecasts)
    return {
        "analysis": analysis,
        "native": decision["build_seconds"] + analysis,
        "whole": whole,
        **_cpu_since(cpu),
        "forecast": _forecasts[0][0],
        "spill": decision["spill_bytes"],
        "num_warps": decision["num_warps"],
        "simd": decision["simd"],
        "has_dot": "tt.dot" in kernel.asm["ttgir"],
        "builds": [build["seconds"] for build in decision["builds"]],
        "shortened": decision["builds"][-1]["shortened"],
        "spread": any(build["spread"] for build in decision["builds"]),
        "spills": [build["spill_bytes"] for build in decision["builds"]],
        "overlapped": sum(b["seconds"] for b in decision["builds"]) > decision["build_seconds"],
    }


def native(case, device, *, plugin_first, with_auto):
    """The figures of the path on which ocloc builds at compile time."""
    target = target_for(require_device(device))
    result = {"plugin": _plugin(case, target, "spill")} if plugin_first else {}
    spirv, result["stock"] = _stock(case, device)
    if not plugin_first:
        result["plugin"] = _plugin(case, target, "spill")
    if with_auto:
        result["auto"] = ocloc(spirv, device, "auto")
    if result["stock"]["spill"]:
        result["fit"] = _plugin(case, target, "fit")
    return result


def _stock_load(case, driver):
    """Asks for each mode by its flag, as triton-xpu 3.3's own retry is of another rule."""
    kernel = stock_compile(case, driver.get_current_target())
    began, spills = time.perf_counter(), []
    for grf in (SMALL_GRF, LARGE_GRF):
        arguments = (kernel.name, kernel.kernel, kernel.metadata.shared, with_mode("", grf), 0)
        spills.append(driver.utils.load_binary(*arguments)[3])
        if not spills[0]:
            break
    return {"native": time.perf_counter() - began, "first_spill": spills[0]}


def load_time(case, *, plugin_first):
    """The figures of the path on which the active Level Zero driver builds at the first launch."""
    driver = triton.runtime.driver.active
    sides = {
        "stock": lambda: _stock_load(case, driver),
        "plugin": lambda: _plugin(case, driver.get_current_target(), "spill"),
    }
    return {side: sides[side]() for side in sorted(sides, reverse=not plugin_first)}
