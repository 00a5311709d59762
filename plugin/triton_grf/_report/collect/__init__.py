"""Turns a program, a file or a cache folder into jobs."""
