"""Loads a kernel that came from a bundle: its binary, or else its SPIR-V."""

from __future__ import annotations

from dataclasses import asdict
from types import SimpleNamespace
from typing import Any, NamedTuple

from ...._core import context, log, settings, signals
from ...._core.errors import BuildError
from ..metadata import DECISION_KEY, DEFERRED_KEY, DeferredBuild
from .driver_builds import DriverBuilds, Handles, LoadBinary, with_registers
from .native_load import load_native, load_spirv
from .sycl_module import native_binary, unload


class PrebuiltCode(NamedTuple):
    spirv: bytes
    # None if the driver is known to be too old for it, which `not_prebuilt` then says.
    binary: bytes | None
    deferred: DeferredBuild
    not_prebuilt: str | None

    def to_build(self, metadata: Any) -> SimpleNamespace:
        """The kernel's metadata, as if the build of its SPIR-V had been deferred."""
        return SimpleNamespace(**{**metadata._asdict(), DEFERRED_KEY: asdict(self.deferred)})


def after_refusal(name: str, cause: str) -> str:
    """Warn that the driver has refused a binary, or raise if nothing may be compiled."""
    reason = f"the driver refused its binary ({cause})"
    if settings.is_prebuilt_only():
        raise BuildError(
            f"{name} is prebuilt, but {reason}, and {settings.PREBUILT_ONLY_VARIABLE} forbids "
            "compiling it: prebuild it with the ocloc of this driver, or unset that variable"
        )
    log.warn_once("the driver refuses a bundle's binaries, so they are built from their SPIR-V")
    return reason


def load_prebuilt(
    code: PrebuiltCode, metadata: Any, stock: LoadBinary, arguments: tuple[Any, ...]
) -> tuple[Handles, dict[str, Any]]:
    """Returns the result of `load_binary`, and the changes to the kernel's metadata."""
    (name, _, *rest), reason = arguments, code.not_prebuilt
    if code.binary is not None:
        try:
            handles = load_native(stock, (name, code.binary, *rest))
        except Exception as error:  # its kind differs between releases
            signals.reraise(error)
            reason = after_refusal(name, str(error).strip() or repr(error))
        else:
            # A driver may say nothing, and build the SPIR-V that it finds inside the binary.
            if native_binary(handles[0]) in (None, code.binary):
                return with_registers(handles, getattr(metadata, DECISION_KEY)["grf"]), {}
            unload(*handles[:2])
            reason = after_refusal(name, "it built another in its place")

    def load_either(*given: Any) -> Handles:
        """A binary that was built ahead comes through here too, with its format already set."""
        return load_spirv(stock, given) if given[1] is code.spirv else stock(*given)

    deferred = code.to_build(metadata)
    with context.scope(not_prebuilt=reason):
        return DriverBuilds(deferred, load_either, (name, code.spirv, *rest)).run_policy()
