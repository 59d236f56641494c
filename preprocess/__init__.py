"""Turn audio corpora into training data. Only the names in ``__init__.pyi`` are public."""

import lazy_loader

# Each is imported on first use, so that each user of the package pays only for its own part.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
