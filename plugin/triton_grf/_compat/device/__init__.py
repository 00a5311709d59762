"""A GPU for torch on host memory: what a build of torch for that GPU has, and this one lacks."""
