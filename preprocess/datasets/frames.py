"""Putting features on the frame grid, and cutting them to one span of frames, each by how it declares its time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from preprocess.dsp.types import Array
from preprocess.errors import DirectoryError
from preprocess.store.directory import Directory
from preprocess.store.format.output import FRAMES, NOT_TIME, SAMPLES, has_time

# Starts further apart than this would give a clip too few different crops.
_WIDEST_SPACING_SECONDS = 0.5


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


class Cropper:
    """Cuts ``frames`` frames from the features ``names``, of which those with durations are already expanded."""

    def __init__(self, data: Directory, names: Sequence[str], frames: int) -> None:
        self._frames = frames
        self._steps_per_frame: dict[str, Fraction] = {}
        self._padding: dict[str, float | None] = {}  # None repeats the last step
        # Durations and runs that are asked for without their content, and the durations that place them.
        self._placed_by: dict[str, str] = {}
        frame_rate = Fraction(data.info["grid"]["sample_rate"], data.info["grid"]["hop_length"])
        step_tables = _step_tables(data)
        for name in names:
            feature = data.feature(name)
            if not has_time(feature.axes):
                continue
            if feature.axes[-1] in NOT_TIME:
                raise _refusal(data, name, "time is not its last axis", "make time the last axis of its Output")
            if feature.axes[-1] == FRAMES or feature.durations:
                self._steps_per_frame[name] = Fraction(1)
                self._padding[name] = silence_of(data, name)
            elif name in step_tables:
                self._placed_by[name] = step_tables[name]
            elif feature.rate and feature.rate > 0:
                # A float only comes near a rate such as 100 / 3.
                self._steps_per_frame[name] = Fraction(feature.rate).limit_denominator(10**6) / frame_rate
                # A token of 0 is some sound, and not the lack of one.
                holds_tokens = np.dtype(feature.dtype).kind in "iu" and feature.axes[-1] != SAMPLES
                self._padding[name] = None if holds_tokens else silence_of(data, name)
            else:
                raise _refusal(
                    data,
                    name,
                    "it does not say how its last axis lies in time",
                    'declare its time in its Output (the axis "frames", rate= or durations=; the axis "channels" if '
                    "it has no time)",
                )
        self.inputs = set(self._placed_by.values())
        self._spacing = _spacing(self._steps_per_frame.values(), frames, frame_rate)

    def count_starts(self, clip_frames: int) -> int:
        """At how many places a crop can start. A clip that is shorter than the crop has one."""
        return max(clip_frames - self._frames, 0) // self._spacing + 1

    def start(self, place: int) -> int:
        """The frame at one of those places, which are numbered from 0."""
        return round(place * self._spacing)

    def apply(self, arrays: Mapping[str, Array], durations: Mapping[str, Array], start: int) -> dict[str, Array]:
        """``durations`` holds the clip's array for each of ``inputs``."""
        cropped = dict(arrays)
        for name, ratio in self._steps_per_frame.items():
            steps = self._frames * ratio
            first = round(start * ratio)
            if steps < 1:  # the nearest step may lie outside the crop, so take the one under its middle
                first = math.floor(start * ratio + steps / 2)
            cropped[name] = _cut(arrays[name], first, math.ceil(steps), self._padding[name])
        for name, source in self._placed_by.items():
            ends = np.cumsum(durations[source]).clip(start, start + self._frames)
            frames_inside = np.diff(ends, prepend=start).astype(durations[source].dtype)
            covered = np.flatnonzero(frames_inside)
            span = slice(covered[0], covered[-1] + 1) if len(covered) else slice(0)
            cropped[name] = (frames_inside if name == source else arrays[name])[..., span]
        return cropped


def _step_tables(data: Directory) -> dict[str, str]:
    """Each feature that describes the steps of another, and the feature that holds the durations of those steps."""
    tables = {}
    for name, feature in data.features.items():
        if feature.durations and data.has_durations(name):
            tables[feature.durations] = feature.durations
            if feature.runs:
                tables[feature.runs] = feature.durations
    return tables


def _spacing(steps_per_frame: Iterable[Fraction], frames: int, frame_rate: Fraction) -> Fraction:
    """The frames from one start to the next. Slower features come first, since missing their step is the larger error.

    The spacing is never more than a crop, or the frames between two crops would not be seen at all.
    """
    widest = min(frames, _WIDEST_SPACING_SECONDS * frame_rate)
    spacing = 1
    for ratio in sorted(steps_per_frame):
        meeting = math.lcm(spacing, ratio.denominator)
        if meeting <= widest:
            spacing = meeting
        elif spacing == 1 and 1 < 1 / ratio <= frames:
            return 1 / ratio  # the frame nearest to each step, which is within half a frame of it
    return Fraction(spacing)


def _cut(array: Array, first: int, steps: int, padding: float | None) -> Array:
    if padding is None and array.shape[-1] > 0:
        return np.take(array, np.arange(first, first + steps), axis=-1, mode="clip")
    part = array[..., first : first + steps]
    widths = [(0, 0)] * (part.ndim - 1) + [(0, steps - part.shape[-1])]
    return np.pad(part, widths, constant_values=padding or 0)


def _refusal(data: Directory, name: str, cause: str, remedy: str) -> DirectoryError:
    return DirectoryError(
        f"{name} in {data.root} cannot be cropped: it has the axes {data.feature(name).axes}, and {cause}. "
        f"Leave it out with features=[...], or {remedy} and run the recipe again."
    )
