"""Shows `report` each compile that a program asks for."""
