"""Datasets and loaders for audio-language models."""
