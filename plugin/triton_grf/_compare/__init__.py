"""`triton-grf compare`: runs a program under each policy, and advises the fastest per kernel."""
