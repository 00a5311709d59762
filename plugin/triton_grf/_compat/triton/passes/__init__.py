"""Leaves out Triton's passes on request, and works around those that crash or miscompile."""
