"""How a command tells the program that it starts to use a GPU that is not there."""

# Set by `triton-grf run` to a device's name, for the program and for all its child processes.
EXECUTE_VARIABLE = "_TRITON_GRF_EXECUTE"
# Set likewise by `triton-grf report`, to `DEVICE:FOLDER`. With no device, the kernels execute.
CAPTURE_VARIABLE = "_TRITON_GRF_CAPTURE"
# Set by `triton-grf compare` to `timed:FOLDER` or `untimed:FOLDER`, with or without a GPU.
COMPARE_VARIABLE = "_TRITON_GRF_COMPARE"
# In the report's folder, a line for each place where the program could not take its GPU branch.
MISSED_BRANCHES_FILE = "missed-branches"
