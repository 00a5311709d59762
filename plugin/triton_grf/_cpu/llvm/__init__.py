"""Reads, rewrites and writes LLVM IR, for which Triton has no Python interface."""
