"""Models that are trained to tell voices apart."""
