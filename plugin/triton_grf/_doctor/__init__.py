"""Examines this machine and this installation for `triton-grf doctor`."""
