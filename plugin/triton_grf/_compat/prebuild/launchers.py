"""Has Triton compile its C++ into this machine's cache, as it would at the first launch.

No bundle holds those libraries. Each is tied to one SYCL, C++ library and Python, and has the path
of that SYCL inside it. So this serves a container image, which is the machine that will launch.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._patching.patches import Patch, PatchTable, applied, replaced_by
from ..packages import folder_of
from .jobs import HostCode, driver_lines

_HELPERS = {
    "driver.c": "spirv_utils",
    "arch_parser.c": "arch_utils",
    "extension_utils.c": "extension_utils_impl",
}
TABLE = PatchTable(
    "Triton, while `prebuild --launchers` compiles its C++",
    (
        Patch(
            "triton.runtime.build:is_xpu",
            replaced_by(lambda: True),
            "with no GPU it would compile the code as C, and not as SYCL",
        ),
    ),
)


def helpers(*, also_lts: bool) -> Iterator[HostCode]:
    """What every release compiles once, before its first kernel."""
    backend = (folder_of("triton") or Path()) / "backends" / "intel"
    for file, name in _HELPERS.items():
        if (backend / file).is_file():
            yield HostCode(name, (backend / file).read_text(), also_lts)


def launcher_of(source: Any) -> HostCode | None:
    """None from 3.7.2, which has one launcher for every signature."""
    from triton.backends.intel import driver

    if not hasattr(driver, "make_launcher"):
        return None
    return HostCode("__triton_launcher", driver.make_launcher(source.constants, source.signature))


def compile_into_cache(code: HostCode) -> None:
    from triton.backends.intel.driver import compile_module_from_src

    # After 3.8 one helper is compiled for each line of drivers.
    by_driver = "is_lts" in inspect.signature(compile_module_from_src).parameters
    lines = driver_lines(code.also_lts) if by_driver and code.name == "spirv_utils" else ()
    with applied(TABLE.patches):
        for named in [{"is_lts": is_lts} for is_lts in lines] or [{}]:
            try:
                compile_module_from_src(code.text, code.name, **named)
            except OSError as error:
                # Triton then loads it, and an image may get the driver's libraries only later.
                if "cannot open shared object file" not in str(error):
                    raise
