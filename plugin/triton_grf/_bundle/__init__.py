"""Bundles of prebuilt kernels: their format, and the search in them. Nothing here knows Triton."""
