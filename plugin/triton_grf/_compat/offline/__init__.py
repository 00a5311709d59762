"""Triton and Inductor with a GPU that is not there: its target, its driver and its launches."""
