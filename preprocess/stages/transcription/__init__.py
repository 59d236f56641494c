"""Stages that transcribe clips, or check their texts."""
