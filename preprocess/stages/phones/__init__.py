"""From texts to phones, and their places in time."""
