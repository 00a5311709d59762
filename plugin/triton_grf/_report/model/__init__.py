"""The records that pass between the stages of a report."""
