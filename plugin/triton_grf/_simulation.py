"""Installs the tools in a program that one of `triton-grf`'s commands has started.

Only through this module does the code that runs in a user's process reach the tools.
"""

import os

from ._core import simulation
from ._core.tool_variables import CAPTURE_VARIABLE, COMPARE_VARIABLE, PREBUILD_VARIABLE


def enter_program() -> None:
    if gpu := simulation.of_this_process():
        from ._compat.device import attach

        attach.install(gpu)
    if os.environ.get(COMPARE_VARIABLE):
        from ._compat.probe.seeds import seed

        seed()


def _watch(package: str) -> None:
    if os.environ.get(COMPARE_VARIABLE):
        from ._compat.probe.hooks import install

        install(package)


def enter_triton(module: object) -> None:
    if gpu := simulation.of_this_process():
        from ._compat.offline import driver
        from ._cpu.launch import executor_for

        driver.install(gpu, executor_for(gpu) if gpu.executes else None)
    if (folder := os.environ.get(CAPTURE_VARIABLE)) and folder == os.environ.get(PREBUILD_VARIABLE):
        from ._compat.prebuild import recording

        recording.install(folder, executes=gpu is None or gpu.executes)
    elif folder:
        from ._report.collect import capture

        capture.install(folder, executes=gpu is None or gpu.executes)
    _watch("triton")


def enter_torch(module: object) -> None:
    if gpu := simulation.of_this_process():
        from ._compat.offline import inductor

        inductor.install(gpu)
    if os.environ.get(CAPTURE_VARIABLE):
        from ._compat.capture.hooks import listen_to_inductor

        listen_to_inductor()
    _watch("torch")
