"""Pitch trackers, and what judges their voicing."""
