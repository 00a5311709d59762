"""A GPU that is not there: its target and driver, and torch as a program then sees it."""
