"""Finds what makes a kernel slow besides spills, from its binary and from its IR."""
