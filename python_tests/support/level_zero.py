"""Runs a script on Triton's real `driver.c`, over the real Level Zero driver with no hardware.

That driver builds SPIR-V, loads native binaries and reports their spills. It executes nothing.

    level_zero.run("bmg", "script.py", "argument", env={"TRITON_INTEL_LARGE_GRF": "spill"})
    PYTHONPATH=python_tests python -m support.level_zero bmg script.py argument

In the script Triton's active driver is a `support.level_zero_driver.Driver`, torch is not needed,
and the plugin is on only if the script or its environment switches it on.
"""

import functools
import hashlib
import os
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from support.releases import INSTALLED
from triton_grf._native import toolchain
from triton_grf._native.ocloc import Ocloc

# The SYCL runtime that each triton-xpu was made for. It shares file names with the CPU OpenCL
# wheels, so it is installed apart.
_SYCL_SINCE = {(3, 3): "2025.1.1", (3, 5): "2025.3.1", (3, 7, 2): "2026.0.0"}
_SYCL_REQUIREMENT = "intel-sycl-rt==" + _SYCL_SINCE[max(v for v in _SYCL_SINCE if v <= INSTALLED)]
_HOME = Path(sys.prefix, "level-zero")
_SUPPORT = Path(__file__).parent
# Slices, Xe-cores per slice, EUs per Xe-core.
_SHAPES = {"pvc": "4x4x8", "bmg": "5x4x8", "dg2": "8x4x16", "ptl": "2x6x8"}


def _install_sycl():
    prefix = _HOME / _SYCL_REQUIREMENT.replace("==", "-")
    if not (prefix / "complete").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        apart = ["--ignore-installed", "--no-compile", "--no-warn-conflicts", "--prefix", prefix]
        subprocess.run([*pip, *apart, _SYCL_REQUIREMENT], check=True)
        (prefix / "complete").touch()
    return prefix


def _compile_driver(tree, sycl):
    import numpy

    backend = Path(find_spec("triton").origin).parent / "backends/intel"
    sources = [backend / "driver.c", backend / "arch_parser.c", _SUPPORT / "level_zero.cpp"]
    text = "\n".join(source.read_text() for source in sources)
    library = _HOME / f"driver-{hashlib.sha256(f'{sycl}{text}'.encode()).hexdigest()[:16]}.so"
    if library.exists():
        return library
    # Only this folder of the tree's headers: the rest may belong to another C library.
    headers = _HOME / "include/level_zero"
    headers.parent.mkdir(exist_ok=True)
    headers.unlink(missing_ok=True)
    headers.symlink_to(tree / "usr/include/level_zero")
    includes = [headers.parent, sycl / "include", sycl / "include/sycl", backend / "include"]
    includes += [sysconfig.get_path("include"), numpy.get_include()]
    libraries = [sycl / "lib/libsycl.so", next(tree.rglob("libze_loader.so"))]
    partial = library.with_suffix(".partial")
    command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", "-o", partial]
    command += [*(f"-I{folder}" for folder in includes), "-xc++", "-", "-xnone", *libraries]
    subprocess.run(command, input=text, text=True, check=True)
    return partial.replace(library)


@functools.cache
def _prepare():
    """The command that starts Python on the driver's own C library, and the compiled driver.c."""
    tree = toolchain.install(lambda line: print(line, file=sys.stderr))
    _HOME.mkdir(exist_ok=True)
    with FileLock(_HOME / "lock"):
        sycl = _install_sycl()
        library = _compile_driver(tree, sycl)
    *loader, library_path = Ocloc.in_tree(tree).loader
    return [*loader, f"{library_path}:{sycl / 'lib'}", sys.executable], library


def launcher_toolchain():
    """The variables with which Triton itself can compile its C++ here."""
    _prepare()
    sycl, tree = _install_sycl(), toolchain.installed_tree()
    with FileLock(_HOME / "lock"):
        links = {"oneapi/compiler/latest": sycl, "lib/libze_loader.so": None}
        for name, target in links.items():
            (link := _HOME / f"for-{sycl.name}" / name).parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target or next(tree.rglob("libze_loader.so")))
    home = _HOME / f"for-{sycl.name}"
    folders = {"ONEAPI_ROOT": home / "oneapi", "ZE_PATH": _HOME, "LIBRARY_PATH": home / "lib"}
    return {name: str(folder) for name, folder in folders.items()}


def _no_hardware(device):
    return {
        "NEOReadDebugKeys": "1",
        # This receiver discards every command. Some of the others open a socket to a simulator.
        "SetCommandStreamReceiver": "5",
        "UseAubStream": "0",
        "UseExternalAllocatorForSshAndDsh": "0",
        "ProductFamilyOverride": device,
        "HardwareInfoOverride": _SHAPES[device],
        # The loader does not look for drivers on the library path of the dynamic linker.
        "ZE_ENABLE_ALT_DRIVERS": "libze_intel_gpu.so.1",
        # SYCL's newer adapter cannot make a queue on a device that executes nothing.
        "SYCL_UR_USE_LEVEL_ZERO_V2": "0",
        "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu",
    }


def run(device, script, *arguments, env=None, debian_12=None, **options):
    """`subprocess.run` of the script; `env` is laid over this process's environment.

    `debian_12` is a tree with that release's driver, which writes files in the working folder.
    """
    python, library = _prepare()
    variables = {**os.environ, "NEO_CACHE_PERSISTENT": "0", **(env or {}), **_no_hardware(device)}
    if debian_12:
        folder = debian_12 / "usr/lib/x86_64-linux-gnu"
        python = [*python[:-2], f"{python[-2]}:{folder}", python[-1]]
        # It has no receiver that discards. This one writes the commands to a file.
        variables["SetCommandStreamReceiver"] = "1"
        variables["ZE_ENABLE_ALT_DRIVERS"] = str(folder / "libze_intel_gpu.so.1")
    paths = [str(_SUPPORT.parent), variables.get("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    entry = "from support.level_zero_driver import main; main()"
    command = [*python, "-c", entry, library, device, script, *arguments]
    return subprocess.run(list(map(str, command)), env=variables, **options)


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]).returncode)
