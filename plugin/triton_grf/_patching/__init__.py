"""The import hook, and the one mechanism by which other packages are changed."""
