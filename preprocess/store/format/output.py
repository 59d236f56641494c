"""What a stage makes for each clip, and where a layout keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from preprocess.errors import SettingsError

FRAMES = "frames"  # the name of a time axis that is on the recipe's grid
SAMPLES = "samples"  # of audio, at the recipe's sample rate unless the output has a rate
NOT_TIME = ("channels", "bands", "bins")
_SLACK_STEPS, _SLACK_SECONDS = 2, 0.25


def has_time(axes: tuple[str, ...]) -> bool:
    """Whether an array with these axes grows with its clip. A last axis of any unknown name is taken for time."""
    if not axes:
        return False
    return axes[-1] not in NOT_TIME or any(axis in (FRAMES, SAMPLES, "steps") for axis in axes)


def holds_counts(axes: Sequence[str], dtype: str) -> bool:
    """Whether it is one integer for each step, as durations are."""
    return len(axes) == 1 and np.dtype(dtype).kind in "iu"


def fits_rate(steps: int, rate: float, seconds: float) -> bool:
    """With room for a model's window, which may be padded or not."""
    return abs(steps - rate * seconds) <= _SLACK_STEPS + _SLACK_SECONDS * rate


@dataclass(frozen=True)
class Output:
    """One array per clip. Time is the last axis, and an axis called "frames" must have the grid's length.

    Any other time axis is placed by ``durations``, or else by ``rate``. With neither, the feature cannot be cropped.
    """

    name: str
    axes: tuple[str, ...] = (FRAMES,)
    dtype: str = "float32"
    # Steps per second, for a time axis that is not on the grid. Step k starts at k / rate seconds.
    rate: float | None = None
    # Values per time step, or in all if there is no time axis. It serves only to estimate sizes.
    width: int = 1
    # Settings of the stage or the grid that have no effect on this output, so that changing them does not redo it.
    ignores: tuple[str, ...] = ()
    # Rounding can change this output's shape, so it is always redone together with the stage's other coupled
    # outputs and with whatever is made from them.
    coupled: bool = False
    # For audio: the sample format of the WAV file that holds it.
    encoding: str | None = None
    # The feature that holds how many frames lie under each step of this one. They sum to the clip's frames.
    durations: str | None = None
    # Half precision would spoil it, so it stays float32 under layout.float=float16.
    full_precision: bool = False
    # For text, which has the dtype "str" and no axes: the ending of its files.
    suffix: str = ".txt"

    def __post_init__(self) -> None:
        if self.durations is None:
            return
        if self.durations == self.name:
            raise SettingsError(
                f"The output {self.name} names itself as its durations. Set durations on the outputs that it places."
            )
        if not self.axes or self.axes[-1] in NOT_TIME or FRAMES in self.axes:
            raise SettingsError(
                f"The output {self.name} has durations, so its last axis must be its own steps, and its axes are "
                f'{self.axes}. Give it axes such as ("steps",), or leave durations out.'
            )


@dataclass(frozen=True)
class Placement:
    """The file of one feature: ``path`` with the clip's file stem in place of ``{}``, and the form of its content."""

    path: str
    container: Literal["npy", "pt", "wav", "txt"]
    dtype: str  # for WAV, the sample format
    time_first: bool = False
    leading_axis: bool = False

    def file(self, stem: str) -> str:
        return self.path.replace("{}", stem)
