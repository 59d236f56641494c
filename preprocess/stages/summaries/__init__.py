"""Stages that run once, over all finished clips."""
