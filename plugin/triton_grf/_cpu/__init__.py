"""Executes SPIR-V on Intel's CPU OpenCL device. Nothing here knows about Triton."""

# Set by `triton-grf run --optimize` for the program and its children.
OPTIMIZE_VARIABLE = "_TRITON_GRF_OPTIMIZE"
