"""Reads and writes the text of LLVM IR, for which Triton has no Python interface."""
