"""Stages that score clips for the ``keep`` rules."""
