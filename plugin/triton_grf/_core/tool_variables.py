"""The variables by which a command configures the program that it starts, and its children.

This module is loaded at interpreter start, so it imports nothing.
"""

# The GPU to simulate, as `--device` names it.
OFFLINE_VARIABLE = "_TRITON_GRF_OFFLINE"
# Present if CUDA and CPU tensors are taken for that GPU's.
ANY_DEVICE_VARIABLE = "_TRITON_GRF_ANY_DEVICE"
# Present if its kernels execute on the CPU device.
EXECUTE_VARIABLE = "_TRITON_GRF_EXECUTE"
# Set by `triton-grf report` to the folder that takes the kernels, with or without a GPU.
CAPTURE_VARIABLE = "_TRITON_GRF_CAPTURE"
# Set by `triton-grf prebuild` to the same folder.
PREBUILD_VARIABLE = "_TRITON_GRF_PREBUILD"
# Set by `triton-grf run --check` to the folder in which findings are collected.
CHECK_VARIABLE = "_TRITON_GRF_CHECK"
# Set in the tools' workers, which run one to a core.
WORKER_VARIABLE = "_TRITON_GRF_WORKER"
# Set by `triton-grf compare` to `timed:FOLDER` or `untimed:FOLDER`, with or without a GPU.
COMPARE_VARIABLE = "_TRITON_GRF_COMPARE"

SIMULATION_VARIABLES = (OFFLINE_VARIABLE, ANY_DEVICE_VARIABLE, EXECUTE_VARIABLE)
