"""Grouped convolution: `op` is the function, `instances` lists kernels, `tiles` sizes them."""
