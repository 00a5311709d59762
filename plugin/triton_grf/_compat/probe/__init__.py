"""What runs inside the compared program: it sees each compile and each launch."""
