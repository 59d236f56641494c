"""The rules by which numbers, dates and abbreviations are spoken out."""
