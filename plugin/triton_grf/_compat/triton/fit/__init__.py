"""What the `fit` policy needs of Triton: the same kernel, compiled another way."""
