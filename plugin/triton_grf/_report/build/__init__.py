"""Compiles jobs, under the policy and as trials."""
