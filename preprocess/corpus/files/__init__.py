"""Finding files, and reading them as lines."""
