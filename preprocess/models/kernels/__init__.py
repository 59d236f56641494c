"""Layers that are arranged for speed."""
