"""`triton-grf run --check`: finds memory errors and races as the GPU's own code executes.

`instrument` puts a guard (`guards`, `races`, `views`) on each access in the LLVM IR, and
`clocks` tells them who is running. `watch` sets up the `state` that the guards work on during one
launch, and reads `findings` out of it afterwards.
"""
