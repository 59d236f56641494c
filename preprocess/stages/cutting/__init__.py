"""Stages that find speech and speakers, and cut recordings into segments."""
