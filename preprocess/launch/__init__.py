"""Submitting a run to a batch system."""
