"""The simulated GPU: supplies, on host memory, what a build of torch for that GPU would have."""
