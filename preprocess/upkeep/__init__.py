"""Keeping a finished directory in order: verify and prune. Neither needs the recipe or the corpus."""
