"""A person's corrections of clips: their file, what they make of the clips, and what became of each."""
