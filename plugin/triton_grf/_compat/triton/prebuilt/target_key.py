"""Describes all that shapes a kernel's code here, apart from the kernel and its options."""

from __future__ import annotations

import functools
import hashlib
import os
import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

from ...._bundle.records import Target
from ...._bundle.search import MissError
from ...._core import search_cache, settings
from ...._core.optional_passes import in_order
from ...._native import debug_keys
from ...._native.identity import compiler_variables, option_files
from ...._version import __version__
from ...packages import folder_of
from .. import release
from ..architecture import device_of, die_of
from ..options import explicit_policy

# Properties that are left out of the key for as long as the backend's source does not read them.
_UNREAD_PROPERTIES = """name platform_name vendor version gpu_eu_count gpu_subslice_count
    max_work_group_size max_num_sub_groups has_fp64 __intel_already_queried_extensions__
    has_subgroup_matrix_multiply_accumulate_tensor_float32""".split()
# It differs between cards, and so a kernel that reads the clock is never prebuilt.
CLOCK_RATE = "core_clock_rate"
_KNOB_GROUPS = ("compilation", "language", "intel")
# Triton reads these, and leaves them out of its own key.
_UNLISTED_VARIABLES = ("TRITON_USE_SPIRV_BACKEND", "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")
_CHANGES_NO_CODE = {
    # What these select is in the key: the GPU, its features and the library of device functions.
    *("TRITON_INTEL_DEVICE_ARCH", "TRITON_INTEL_DEVICE_EXTENSIONS", "TRITON_LIBDEVICE_PATH"),
    *("NEOREADDEBUGKEYS", "PRODUCTFAMILYOVERRIDE", "HARDWAREINFOOVERRIDE"),
    # These say where the driver sends its commands, and what it calls itself.
    *("SETCOMMANDSTREAMRECEIVER", "USEAUBSTREAM", "USEEXTERNALALLOCATORFORSSHANDDSH"),
    *("CREATEMULTIPLEROOTDEVICES", "OVERRIDEDRIVERVERSION"),
    *("TRITON_XPU_GEN_NATIVE_CODE", "TRITON_INTEL_SYCL_COMPILER", "TRITON_SPIRV_DIS_PATH"),
    *("TRITON_STORE_BINARY_ONLY", "TRITON_FRONT_END_DEBUGGING"),
}
# Nothing in these folders of the plugin and the pass library takes part in a build.
_BUILD_NOTHING = ("__pycache__", "autotune", "load", "interpreter")
# Each names code that Triton loads, which the key does not cover.
_PLUGIN_VARIABLES = ("LLVM_PASS_PLUGIN_PATH", "TRITON_PLUGIN_PATHS")
# Any other value may be a path or a secret, and is stored as a digest.
_PLAIN_VALUE = re.compile(r"[\w.+-]{1,16}", re.ASCII)


def _short_digest(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(c).digest() for c in contents)).hexdigest()[:24]


def _sources(paths: Iterable[str | Path]) -> list[bytes]:
    """The files' contents, whatever their order and line endings."""
    contents = []
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            contents.append(file.readall().replace(b"\r\n", b"\n"))
    return sorted(contents)


@functools.cache
def triton_build() -> str:
    import triton
    from triton.compiler import compiler
    from triton.runtime import cache

    own = (cache if hasattr(cache, "triton_key") else compiler).triton_key()
    folder = Path(triton.__file__).parent
    # Triton's digest leaves out these, which hold the JIT and the defaults of its knobs.
    more = _sources([*folder.glob("*.py"), folder / "runtime" / "jit.py"])
    return f"{triton.__version__} {_short_digest(own.encode(), *more)}"


@functools.cache
def plugin_build() -> str:
    """The version alone would not do, as the plugin is also installed from a clone."""
    plugin, passes = Path(__file__).parents[3], folder_of("triton_grf_passes")
    folders = (plugin / "_core", plugin / "_native", plugin / "_compat" / "triton", passes)
    files = []
    for root, below, names in (each for top in filter(None, folders) for each in os.walk(top)):
        below[:] = {*below}.difference(_BUILD_NOTHING)
        files += [os.path.join(root, name) for name in names if name.endswith((".py", ".txt"))]
    return f"{__version__} {_short_digest(*_sources(files))}"


@functools.cache
def _left_out_properties() -> set[str]:
    source = Path(release.names_of(release.intel_backend())["__file__"]).read_text("utf-8")
    read = re.findall(r"""(?:properties|props)(?:\[|\.get\()["'](\w+)""", source)
    return {*_UNREAD_PROPERTIES} - {*read} | {CLOCK_RATE}


@functools.cache
def _has_backends_by_architecture() -> bool:
    """From 3.6 a folder may hold a subclass for each of Triton's names for an architecture."""
    return Path(release.names_of(release.intel_backend())["__file__"]).with_name("arch").exists()


def _features(backend: Any) -> dict[str, str]:
    features = {k: v for k, v in backend.properties.items() if k not in _left_out_properties()}
    if _has_backends_by_architecture():
        features["backend"] = backend.device_arch
    return {k: str(list(v) if isinstance(v, tuple) else v) for k, v in features.items()}


def _knob_variables() -> dict[str, str]:
    """The variables of Triton's knobs, and any knob that was assigned another value."""
    import triton

    found: dict[str, str] = {}
    knobs: Any = getattr(triton, "knobs", None)
    for group in _KNOB_GROUPS if knobs else ():
        values = getattr(knobs, group)
        for name, knob in vars(type(values)).items():
            if not isinstance(variable := getattr(knob, "key", None), str):
                continue
            if text := os.environ.get(variable):
                found[variable] = text
            if name in vars(values) and (knobs.toenv(vars(values)[name]) or ("",))[0] != text:
                found[variable] = f"knob {vars(values)[name]!r}"
    return found


@functools.lru_cache(maxsize=4)
def _compiler_variables(environment: Hashable) -> dict[str, str]:
    return compiler_variables()


def _variables() -> dict[str, str]:
    from triton._C.libtriton import get_cache_invalidating_env_vars

    of_compiler, of_knobs = _compiler_variables(search_cache.environment()), _knob_variables()
    found = {name: os.environ[name] for name in _UNLISTED_VARIABLES if name in os.environ}
    found |= of_compiler | of_knobs | get_cache_invalidating_env_vars()
    found |= {name: text for name, text in of_knobs.items() if text.startswith("knob ")}
    if plugins := [name for name in _PLUGIN_VARIABLES if os.environ.get(name)]:
        raise MissError(f"{plugins[0]} is set")
    if contents := option_files(of_compiler):
        found["the compiler's files of options"] = _short_digest(contents)
    if not settings.uses_estimate():
        found[settings.PREDICT_VARIABLE] = "0"
    if settings.emulates_fp64():
        found[settings.FP64_VARIABLE] = "1"
    return {
        name: text if _PLAIN_VALUE.fullmatch(text) else _short_digest(os.fsencode(text))
        for name, text in found.items()
        if not (name.upper() in _CHANGES_NO_CODE or debug_keys.is_foreign(name))
    }


def gpu_of(backend: Any) -> str:
    """SYCL's releases give one GPU different revisions, so that is left to the driver to check."""
    device, version = device_of(backend)[0], die_of(backend.target.arch)
    if device is None or version is None or not device.is_listed:
        raise MissError("the GPU is not in the device table, or its IP version is not known")
    return f"{device.name} {version[0]}.{version[1]}"


def rules_for(name: str, own_policy: object = None) -> dict[str, str]:
    """The fields of a target that depend on the kernel."""
    return {
        "policy": str(own_policy or settings.policy_table().for_kernel(name)),
        "skipped_passes": ",".join(in_order(settings.skip_table().for_kernel(name))),
    }


def machine_target(backend: Any, *, policy: str = "", skipped_passes: str = "") -> Target:
    """Raises `MissError` if no bundle could serve a kernel here."""
    is_lts = getattr(backend, "is_lts", lambda version: False)
    return Target(
        triton=triton_build(),
        plugin=plugin_build(),
        gpu=gpu_of(backend),
        driver="lts" if is_lts(backend.target.arch.get("driver_version")) else "rolling",
        features=_features(backend),
        policy=policy,
        skipped_passes=skipped_passes,
        variables=_variables(),
    )


def target_for(backend: Any, options: Any, name: str) -> Target:
    """For the kernel of this name. Raises `MissError` if no bundle could serve it."""
    if (rules := rules_for(name, explicit_policy(options)))["policy"] == "stock":
        raise MissError("its policy is 'stock'")
    return machine_target(backend, **rules)
