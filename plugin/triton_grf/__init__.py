"""Large-GRF policies for Triton on Intel GPUs. Importing this package switches the plugin on.

It imports neither torch nor Triton: the plugin attaches itself when the program imports them.
"""

from ._activation import activate as _activate
from ._api import decision, with_grf_modes
from ._core.errors import PolicyError
from ._version import __version__

__all__ = ["PolicyError", "__version__", "decision", "with_grf_modes"]

_activate()
