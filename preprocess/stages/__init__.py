"""The built-in stages, and what a stage of your own is made from. ``__init__.pyi`` lists them."""

import lazy_loader

# Each is imported on first use, so that a run waits only for the stages of its own recipe.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
