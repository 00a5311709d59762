"""Runs in a program under `compare`, and measures its compiles and launches."""
