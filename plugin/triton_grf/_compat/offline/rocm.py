"""Lets older releases of Triton compile for AMD's GPUs on a machine with no ROCm."""

from __future__ import annotations

from ..._core.devices import Device
from ..._patching.patches import Patch, PatchTable, around

_BACKEND = "triton.backends:backends.amd.compiler"
TABLE = PatchTable(
    "AMD's backend, during a compile for which ROCm's linker is missing",
    (
        Patch(
            f"{_BACKEND}.make_hsaco",
            around(lambda link, *args, **kwargs: b""),
            "nothing will run the binary",
            optional=True,
        ),
        Patch(
            f"{_BACKEND}.hash",
            around(lambda hash_of, backend: f"unlinked-{backend.target}"),
            "it would ask the linker for its version",
            optional=True,
            takes="self",
        ),
    ),
)


def patches_for(device: Device) -> tuple[Patch, ...]:
    """The patches, or none if Triton has its own linker or finds ROCm's."""
    from triton.backends import backends

    if getattr(device, "package", None) == "amd":
        try:
            getattr(backends["amd"].compiler, "path_to_rocm_lld", str)()
        except Exception:  # that is the kind which Triton raises
            return TABLE.patches
    return ()
