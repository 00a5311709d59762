"""vLLM's kernels and the configs that won on Intel's cards, read from an installed copy."""
