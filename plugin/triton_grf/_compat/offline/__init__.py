"""Triton and Inductor with no GPU at hand: the target, the driver and the launches."""
