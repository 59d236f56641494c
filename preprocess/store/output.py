"""What a stage makes for each clip, and where a layout keeps it."""

from dataclasses import dataclass
from typing import Literal

FRAMES = "frames"  # the name of a time axis that is on the recipe's grid


@dataclass(frozen=True)
class Output:
    """One array per clip. Time is the last axis, and an axis called "frames" must have the grid's length."""

    name: str
    axes: tuple[str, ...] = (FRAMES,)
    dtype: str = "float32"
    # Steps per second, for a time axis that is not on the grid.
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
    # The feature that holds how many frames lie under each step of this one.
    durations: str | None = None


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
