"""Finding the clips that a corpus lists more than once."""
