"""Attaches the plugin to Triton as soon as Triton is imported, and does no work before that."""

import os

from ._core.paths import make_paths_absolute
from ._core.tool_variables import CAPTURE_VARIABLE, COMPARE_VARIABLE, OFFLINE_VARIABLE
from ._patching.imports import when_imported


def _attach(module: object) -> None:
    from ._compat.triton.attach import attach
    from ._core.settings import validate

    # The first moment at which a typo matters. Failing at start-up would take pip down with it.
    validate()
    attach()


def _attach_to_torch(module: object) -> None:
    """Separate from `_attach`, as torch imports Triton in the middle of the modules to patch."""
    from ._compat.inductor.attach import install

    install()


def activate() -> None:
    make_paths_absolute()
    on_torch, on_triton = [_attach_to_torch], [_attach]
    if any(map(os.environ.get, (OFFLINE_VARIABLE, CAPTURE_VARIABLE, COMPARE_VARIABLE))):
        from . import _simulation

        _simulation.enter_program()
        on_torch.append(_simulation.enter_torch)
        on_triton.append(_simulation.enter_triton)
    for name, callbacks in (("torch", on_torch), ("triton", on_triton)):
        for callback in callbacks:
            when_imported(name, callback)
