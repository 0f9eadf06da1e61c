"""Files that need a `Cube` of their own. Each module that is imported here adds one kind."""
