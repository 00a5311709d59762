"""Linear layers with int8 weights and activations, alone or several on one input."""
