"""What a script may ask of a GPU, answered by the CPU."""
