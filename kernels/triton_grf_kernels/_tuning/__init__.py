"""Chooses algorithms by timing them: `timing` measures, and `file` remembers."""
