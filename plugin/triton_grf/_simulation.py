"""Installs the tools in a program that `triton-grf run`, `report` or `compare` has started.

This is the one door from the code of a GPU owner's process to the rest.
"""

import os

from ._core.handover import CAPTURE_VARIABLE, COMPARE_VARIABLE, EXECUTE_VARIABLE


def enter_program() -> None:
    if os.environ.get(COMPARE_VARIABLE):
        from ._compat.probe.seeds import seed

        seed()


def _watch(package: str) -> None:
    if os.environ.get(COMPARE_VARIABLE):
        from ._compat.probe.hooks import install

        install(package)


def enter_triton(module: object) -> None:
    if device_name := os.environ.get(EXECUTE_VARIABLE):
        from ._cpu.driver import install

        install(device_name)
    if request := os.environ.get(CAPTURE_VARIABLE):
        from ._report.collect import capture

        capture.install(*request.split(":", 1))
    _watch("triton")


def enter_torch(module: object) -> None:
    executed = os.environ.get(EXECUTE_VARIABLE)
    if device_name := executed or os.environ.get(CAPTURE_VARIABLE, "").partition(":")[0]:
        from ._compat.offline.inductor.attach import install
        from ._core.vendors import require_any

        install(require_any(device_name), executes=bool(executed))
    _watch("torch")
