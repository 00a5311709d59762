"""`triton-grf report`: inputs become jobs, a pool turns jobs into rows, and rows are rendered."""
