"""Holds a report against a baseline."""
