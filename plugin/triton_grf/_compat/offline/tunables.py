"""Those of Intel's own options and variables that the installed Triton has."""

from __future__ import annotations

import functools
import mmap
from pathlib import Path
from typing import Any

from ..._core.devices import SMALL_GRF, Device
from ..triton import release
from .target import target_for


@functools.cache
def default_options(device: Device) -> dict[str, Any]:
    from triton.compiler import make_backend

    return dict(vars(make_backend(target_for(device)).parse_options({})))


@functools.cache
def reads_variable(name: str) -> bool:
    """Triton has no list of them, so this looks for the name in its library and its knobs."""
    from triton._C import libtriton

    library = Path(libtriton.__file__)
    for path in (*library.parent.parent.glob("knobs.py"), library):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(name.encode()) >= 0:
                return True
    return False


def grf_mode_word(grf: int) -> str:
    """The `grf_mode` that asks stock Triton for this register count."""
    if release.installed().numeric_grf_modes:
        return str(grf)
    return "large" if grf > SMALL_GRF else "small"


def tile_syntaxes() -> tuple[str, ...]:
    """How this Triton's TTIR may spell a 2D tile, as `LoadTilesAsBlocks` names them."""
    import triton.language as tl

    has_descriptors = hasattr(tl, "make_tensor_descriptor")
    return ("descriptor", "tensor-descriptor") if has_descriptors else ("block-pointer",)
