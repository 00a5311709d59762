"""Executes a GPU's kernels on Intel's CPU OpenCL device."""

# Set by `triton-grf run --optimize` for the program and its children.
OPTIMIZE_VARIABLE = "_TRITON_GRF_OPTIMIZE"
# Set likewise by `--reproducers`, to the folder that takes a script for each miscompile.
REPRODUCERS_VARIABLE = "_TRITON_GRF_REPRODUCERS"
