"""Choosing the items of each batch, for each rank and epoch."""
