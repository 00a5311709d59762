"""The passes. Each is named as its option of `triton-grf-opt` and its lit test are."""
