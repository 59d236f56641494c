"""Putting the features that declare durations on the frame grid."""

from collections.abc import Mapping, Sequence

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import DirectoryError
from preprocess.store.directory import Directory


class Expansion:
    """Repeats each step of a feature by its duration. What only described those steps is left out."""

    def __init__(self, data: Directory, names: Sequence[str]) -> None:
        self._root = data.root
        self._durations_of: dict[str, str] = {}
        self.left_out: set[str] = set()
        for name in names:
            feature = data.feature(name)
            if feature.durations is None:
                continue
            if not data.has_durations(name):
                raise DirectoryError(
                    f"{name} in {data.root} declares durations={feature.durations!r}, which is not a feature there "
                    "with one integer for each step. Leave it out with features=[...], or correct its Output and run "
                    "the recipe again."
                )
            self._durations_of[name] = feature.durations
            self.left_out.update(filter(None, (feature.durations, feature.runs)))
        self.inputs = set(self._durations_of.values())

    def apply(self, arrays: Mapping[str, Array], durations: Mapping[str, Array], clip: str) -> dict[str, Array]:
        """``durations`` holds the clip's array for each of ``inputs``."""
        expanded = dict(arrays)
        for name, source in self._durations_of.items():
            try:
                expanded[name] = np.repeat(arrays[name], durations[source], axis=-1)
            except ValueError:
                raise DirectoryError(
                    f"{source} of {clip} in {self._root} does not give each of the {arrays[name].shape[-1]} steps of "
                    f"{name} 0 or more frames. Run action=verify and the recipe again, or correct the stage."
                ) from None
        return {name: array for name, array in expanded.items() if name not in self.left_out}


def silence_of(data: Directory, name: str) -> float:
    """The value that a feature has in digital silence. In a log mel that is the log of its floor, not 0."""
    floor = data.info["features"][name]["made"]["settings"].get("floor")
    return float(np.log(np.float32(floor))) if floor and "bands" in data.features[name].axes else 0.0
