"""Puts the kernel set into an existing model, and tunes it there, with one call each."""

from ._conv import swap_grouped_convs
from ._convert import smooth_and_quantize
from ._report import ConversionReport
from ._tune import tune_model
from ._w8a8 import W8A8Linear

__all__ = [
    "ConversionReport",
    "W8A8Linear",
    "smooth_and_quantize",
    "swap_grouped_convs",
    "tune_model",
]
