"""Regular and grouped matrix products: plans, their cache, and two differentiable ops."""
