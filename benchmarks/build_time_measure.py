"""Times one kernel's builds: Triton's stock sequence, and the plugin's, one beside the other."""

import functools
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import triton
from elftools.elf.elffile import ELFFile

import triton_grf
import triton_grf_passes as passes

_FLAGS = {
    "default": "",
    "large": "-cl-intel-256-GRF-per-thread",
    "auto": "-cl-intel-enable-auto-large-GRF-mode",
}
_NARROW_REGISTERS = ("dg2", "mtl", "arl-h")


def start(scratch, *, claim_cores=False):
    """Make every compile cold."""
    os.environ.update(TRITON_CACHE_DIR=str(scratch), TRITON_ALWAYS_COMPILE="1")
    if claim_cores:
        importlib.import_module("triton_grf._compat.triton.stages").has_spare_core = lambda: True


@functools.cache
def _ocloc_command():
    doctor = [Path(sys.executable).with_name("triton-grf"), "doctor", "--json"]
    command = json.loads(subprocess.run(doctor, capture_output=True).stdout)["ocloc"]
    return command or sys.exit("there is no ocloc: run `triton-grf setup`")


def _compiler_seconds():
    """The CPU time of finished children, and of the plugin's workers once those are idle."""
    for thread in threading.enumerate():
        if thread.name.startswith("triton-grf"):
            thread.join()
    own = psutil.Process()
    workers = sum(sum(child.cpu_times()[:2]) for child in own.children())
    return workers + own.cpu_times().children_user + own.cpu_times().children_system


def ocloc(lowering, device, mode):
    """One ocloc process, as Triton starts and reads it. A failure counts as an endless spill."""
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "kernel.spv"), Path(folder, "kernel.bin")
        source.write_bytes(lowering.spirv)
        flags = f"{lowering.metadata['build_flags']} {_FLAGS[mode]}"
        arguments = ["-file", source, "-o", binary, "-spirv_input", "-device", device]
        command = [*_ocloc_command(), "compile", *arguments, "-options", flags]
        if subprocess.run(command, capture_output=True).returncode:
            return {"seconds": time.perf_counter() - began, "spill": float("inf")}
        with binary.open("rb") as file:
            info = ELFFile(file).get_section_by_name(".ze_info").data()
    spill = re.search(rb"spill_size: *(\d+)", info)
    return {"seconds": time.perf_counter() - began, "spill": int(spill[1]) if spill else 0}


def _stock(lowering, device):
    _ocloc_command()
    cpu = _compiler_seconds()
    builds = [ocloc(lowering, device, "default")]
    if builds[0]["spill"]:
        builds.append(ocloc(lowering, device, "large"))
    return {
        "native": sum(build["seconds"] for build in builds),
        "compiler_cpu": _compiler_seconds() - cpu,
        "first_spill": builds[0]["spill"],
        "spill": builds[-1]["spill"],
    }


def analysis_seconds(ttgir, device, timer=time.perf_counter):
    """What the plugin spends on the estimate, which its record of a build leaves out."""
    began = timer()
    try:
        machine = passes.Machine(32 if device in _NARROW_REGISTERS else 64)
        passes.forecast(passes.parse(ttgir), machine)
    except passes.UnsupportedError:
        pass
    return timer() - began


def _under_spill(case, lowering, device):
    options = {**case.options, "large_grf": "spill"}
    with lowering.replayed():
        return triton_grf.decision(triton_grf.compile_for(lowering.path, device, options))


def _plugin(case, lowering, device):
    cpu = _compiler_seconds()
    decision = _under_spill(case, lowering, device)
    analysis = analysis_seconds(lowering.path.read_text("utf-8"), device)
    return {
        "analysis": analysis,
        "native": decision["build_seconds"] + analysis,
        "compiler_cpu": _compiler_seconds() - cpu,
        "predicted": decision["predicted"],
        "no_estimate": decision["no_estimate"],
        "spill": decision["spill_bytes"],
        "overlapped": sum(b["seconds"] for b in decision["builds"]) > decision["build_seconds"],
    }


def native(case, lowering, device, *, plugin_first, with_auto):
    """The path on which ocloc builds at compile time. None if stock cannot build the kernel."""
    sides = {"stock": lambda: _stock(lowering, device)}
    sides["plugin"] = lambda: _plugin(case, lowering, device)
    try:
        result = {side: sides[side]() for side in sorted(sides, reverse=not plugin_first)}
    except Exception:
        if _stock(lowering, device)["spill"] < float("inf"):
            raise
        return None
    auto = {"auto": ocloc(lowering, device, "auto")} if with_auto else {}
    return {**result, **auto, "lowering": lowering.seconds, "ttgir": lowering.path.name}


def fit(case, lowering, device):
    """What stock's last build spills and, if anything, what `fit` leaves.

    None for a kernel that no launch would accept, whatever it spills.
    """
    if lowering.metadata["shared"] > (64 if device in _NARROW_REGISTERS else 128) * 1024:
        return None
    if not (before := _under_spill(case, lowering, device)["spill_bytes"]):
        return {"before": 0}
    kernel = triton_grf.compile_for(case.source, device, {**case.options, "large_grf": "fit"})
    decision = triton_grf.decision(kernel)
    return {
        "before": before,
        "after": decision["spill_bytes"],
        "has_dot": "tt.dot" in kernel.asm["ttgir"],
        "reason": decision["reason"],
    }


def load_time(case, *, plugin_first):
    """The path on which the active Level Zero driver builds at the first launch.

    Stock's two builds are asked for by their modes, as each release retries by another rule.
    """

    def load(policy):
        kernel = triton.compile(case.source, options={**case.options, "large_grf": policy})
        kernel._init_handles()
        return triton_grf.decision(kernel), kernel.asm["ttgir"]

    def stock():
        small = load("never")[0]
        builds = [small, load("always")[0]] if small["spill_bytes"] else [small]
        seconds = sum(build["build_seconds"] for build in builds)
        return {"native": seconds, "first_spill": small["spill_bytes"]}

    def plugin():
        decision, ttgir = load("spill")
        return {"native": decision["build_seconds"] + analysis_seconds(ttgir, decision["device"])}

    sides = {"stock": stock, "plugin": plugin}
    return {side: sides[side]() for side in sorted(sides, reverse=not plugin_first)}
