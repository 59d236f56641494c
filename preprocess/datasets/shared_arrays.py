"""The store's shared arrays and rows, for the datasets that keep rows of their own."""

from preprocess.store.shared_arrays import SharedArray, SharedRows

__all__ = ["SharedArray", "SharedRows"]
