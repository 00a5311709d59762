"""`triton-grf prebuild`: collects kernels, builds them on all cores, and lists a bundle."""
