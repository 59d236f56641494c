"""What an older directory was made with, so that the rest of the code knows only today's settings and keys."""
