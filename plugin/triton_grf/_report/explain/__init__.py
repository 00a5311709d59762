"""Finds where and why a kernel spills, and what would stop it."""
