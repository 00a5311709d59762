"""What can be told of a kernel from its IR. Nothing here changes it."""
