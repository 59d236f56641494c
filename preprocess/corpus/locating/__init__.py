"""From the paths that a listing spells to files, and what those paths say."""
