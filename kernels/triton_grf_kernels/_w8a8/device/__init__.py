"""The Triton kernels. Their source is the same for every vendor."""
