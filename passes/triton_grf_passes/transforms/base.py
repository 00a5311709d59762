"""What a pass is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from ..ir.model import Module


class Pass(ABC):
    """Subclass it as a dataclass: each field, which needs a default, is then an option.

    The docstring is the pass's help in `triton-grf-opt`.
    """

    name: ClassVar[str]
    # Whether it changes more than comments, so that Triton must verify its result.
    rewrites: ClassVar[bool] = True

    @abstractmethod
    def run(self, module: Module) -> None:
        """Change `module` in place. Raises `IRError` for IR that it cannot take."""
