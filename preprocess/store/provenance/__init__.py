"""What a directory was made from, and whether that still holds."""
