"""Executes SPIR-V on Intel's CPU OpenCL device. Nothing here knows about Triton."""
