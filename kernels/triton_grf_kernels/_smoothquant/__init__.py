"""Row quantisers: SmoothQuant, its per-expert form, and the form fused with RMSNorm."""
