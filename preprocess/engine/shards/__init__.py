"""Dividing a run among processes."""
