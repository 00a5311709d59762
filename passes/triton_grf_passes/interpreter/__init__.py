"""Computes what a kernel's TTIR means for one launch, with NumPy and no compiler.

Triton leaves some things open: the order of sums and atomics, fused multiply-adds, tf32, and the
accuracy of math functions. So each value is a pair of bounds that covers every allowed result. A
program that branches on an open value, or does something undefined, is not followed further.
"""
