"""Holds a checked launch against what the kernel's source means, and names the pass at fault."""
