"""The recipe: its stages in order, with a fingerprint for all that they make."""
