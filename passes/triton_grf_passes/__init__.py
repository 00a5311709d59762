"""Register-pressure analyses and rewrites on Triton's IR. `triton-grf-opt` runs them."""
