"""The parts of `host_tensors`: what a script may ask of a GPU, answered by the CPU."""
