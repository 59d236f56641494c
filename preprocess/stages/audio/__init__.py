"""Stages that change or store the audio."""
