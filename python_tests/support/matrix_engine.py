"""The CPU device executes DPAS code itself."""

from support.cpu_device import executing as executing_dpas

__all__ = ["executing_dpas"]
