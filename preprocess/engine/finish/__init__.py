"""Finishing: the keep rules, the manifest and the summaries."""
