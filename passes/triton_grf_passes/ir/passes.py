"""The base class of all passes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from .model import Module


class Pass(ABC):
    """In a subclass that is a dataclass, each field is an option, and needs a default.

    The subclass's docstring is its help in `triton-grf-opt`.
    """

    name: ClassVar[str]
    # False if the pass only adds comments, so that Triton need not verify its result.
    rewrites: ClassVar[bool] = True

    @abstractmethod
    def run(self, module: Module) -> None:
        """Change `module` in place. Raises `IRError` for IR that the pass cannot handle."""
