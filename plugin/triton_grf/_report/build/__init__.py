"""Compiles jobs: once under the policy, and with other options for sweeps and advice."""
