"""The CI gate: compares a report with a baseline."""
