"""`triton-grf run --check`: finds memory errors and races as the GPU's own code executes.

`instrument` puts a call of a guard (`guards`, `races`, `views`) before each access in the LLVM IR,
and `clocks` tells the guards who is running. For each launch, `host` sets up the memory that they
work on (`state`), and afterwards reads the `findings` out of it.
"""
