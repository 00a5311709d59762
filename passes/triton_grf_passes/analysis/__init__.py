"""Analyses of a kernel's TTIR or TTGIR. Nothing here changes the IR."""
