"""Large-GRF policies for Triton on Intel GPUs. Importing this package switches the plugin on.

It imports neither torch nor Triton: the plugin attaches itself when the program imports them.
"""

from ._activation import activate as _activate
from ._api import decision, prune_spilling, use_prebuilt, with_grf_modes
from ._core.errors import BuildError, InputError, PolicyError, ToolError
from ._version import __version__

# The tools are imported by the first use of their names, and so never by the plugin itself.
_TOOLS = {
    "ProgramError": "_report.pipeline",
    "Row": "_report.model.row",
    "compile_for": "_compat.offline.compiling",
    "report": "_report.pipeline",
    "shortlist": "_compat.offline.shortlist",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._compat.offline.compiling import compile_for
    from ._compat.offline.shortlist import shortlist
    from ._report.model.row import Row
    from ._report.pipeline import ProgramError, report
del TYPE_CHECKING

__all__ = [
    "BuildError",
    "InputError",
    "PolicyError",
    "ProgramError",
    "Row",
    "ToolError",
    "__version__",
    "compile_for",
    "decision",
    "prune_spilling",
    "report",
    "shortlist",
    "use_prebuilt",
    "with_grf_modes",
]


def __getattr__(name: str) -> object:
    if name not in _TOOLS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_TOOLS[name]}"), name)


_activate()
