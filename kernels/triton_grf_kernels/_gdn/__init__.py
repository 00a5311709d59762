"""The split of Gated DeltaNet's two input projections into their four parts."""
