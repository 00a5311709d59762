"""The Triton source, which every vendor shares."""
