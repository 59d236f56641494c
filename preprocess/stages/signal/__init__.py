"""Features that are computed from the signal, with no pretrained encoder."""
