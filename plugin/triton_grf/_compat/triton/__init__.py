"""Everything that touches Triton's or Inductor's internals. It detects features, not versions."""
