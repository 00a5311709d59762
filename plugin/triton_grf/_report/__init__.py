"""`triton-grf report`. Its stages, in order: collect, build, explain, then store, gate, render."""
