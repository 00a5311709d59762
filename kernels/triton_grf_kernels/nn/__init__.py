"""Puts the kernel set into an existing model, with one call."""

from ._conv import swap_grouped_convs
from ._w8a8 import W8A8Linear, smooth_and_quantize

__all__ = ["W8A8Linear", "smooth_and_quantize", "swap_grouped_convs"]
