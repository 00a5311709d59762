"""Runs in a program under `report`, and records each compile that it asks for."""
