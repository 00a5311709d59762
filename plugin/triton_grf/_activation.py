"""Attaches the plugin to Triton as soon as Triton is imported, and does no work before that."""

import os

from ._patching.imports import when_imported

# Set by `triton-grf run` to a device's name, for the program and for all its child processes.
EXECUTE_VARIABLE = "_TRITON_GRF_EXECUTE"
# Set likewise by `triton-grf report`, to `DEVICE:FOLDER`.
CAPTURE_VARIABLE = "_TRITON_GRF_CAPTURE"


def _attach(triton: object) -> None:
    from ._core.settings import validate
    from ._triton.attach import attach

    # The first moment at which a typo matters. Failing at start-up would take pip down with it.
    validate()
    attach()
    if device_name := os.environ.get(EXECUTE_VARIABLE):
        from ._cpu.driver import install

        install(device_name)
    elif request := os.environ.get(CAPTURE_VARIABLE):
        from ._report.collect import capture

        capture.install(*request.split(":", 1))


def _attach_to_torch(torch: object) -> None:
    """Apart from Triton, which torch first imports half-way through modules that are adapted."""
    from ._inductor import attach as inductor

    inductor.install()
    executed = os.environ.get(EXECUTE_VARIABLE)
    if device_name := executed or os.environ.get(CAPTURE_VARIABLE, "").partition(":")[0]:
        from ._offline.inductor import attach as inductor_offline
        from ._offline.vendors import require_any

        inductor_offline.install(require_any(device_name), executes=bool(executed))


def activate() -> None:
    when_imported("torch", _attach_to_torch)
    when_imported("triton", _attach)
