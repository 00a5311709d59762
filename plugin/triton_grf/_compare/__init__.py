"""`triton-grf compare`: a program under each policy, and the value that suits it best."""
