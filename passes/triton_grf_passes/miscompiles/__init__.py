"""Recognises the kernels that Triton's Intel backend may compile wrongly, and repairs their IR."""
