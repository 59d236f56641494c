"""From a recipe and overrides to checked settings: ``compose`` with Hydra, then ``build``."""
