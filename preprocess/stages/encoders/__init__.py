"""Stages that run a pretrained encoder or codec."""
