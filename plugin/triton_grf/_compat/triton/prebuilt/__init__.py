"""Serves compiles from bundles of prebuilt kernels."""
