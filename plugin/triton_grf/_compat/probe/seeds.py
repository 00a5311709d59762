"""Gives every run the same random numbers, unless the program seeds them itself."""

import random

from ..._patching.imports import when_imported

_SEED = 0


def seed() -> None:
    random.seed(_SEED)
    when_imported("numpy.random", lambda module: module.seed(_SEED))
    when_imported("torch", lambda torch: torch.manual_seed(_SEED))
