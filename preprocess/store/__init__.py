"""The output directory: layouts, atomic writes, the journal, and the one reader."""
