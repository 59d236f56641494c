"""Decoding and resampling. Formats are recognised by content, never by name."""
