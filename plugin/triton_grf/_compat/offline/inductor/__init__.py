"""Inductor, made to generate an XPU's kernels for CPU tensors."""
