"""Who speaks when in a recording, from whichever of a speaker stage's outputs the recipe has. Times are in steps."""

import json
from collections.abc import Sequence

import numpy as np

from preprocess.curation.roster import own_name
from preprocess.curation.speech import STEPS_PER_SECOND
from preprocess.dsp.types import Array
from preprocess.stages.api import Clip, Context
from preprocess.stages.cutting.speech import LEVEL

TURNS, ACTIVITY, NAMES, CHANNELS = "speaker_turns", "speaker_activity", "speaker_names", "speaker_channels"
MAIN_VOICE = "main_voice"


def speaker_inputs(context: Context, *wanted: str) -> tuple[str, ...]:
    """The turns and those of ``wanted`` that some stage makes. Without turns there are none."""
    return tuple(filter(context.maker_of, (TURNS, *wanted))) if context.maker_of(TURNS) else ()


class WhoSpeaks:
    """``inputs`` are as ``speaker_inputs`` gave them. Turns are rows of start, stop and the speaker's number."""

    def __init__(self, clip: Clip, inputs: Sequence[str]) -> None:
        self._clip = clip
        self._inputs = inputs
        self.sure = self._turns(TURNS) if inputs else np.array([[0, len(clip[LEVEL]), 0]])
        self.all = self._turns(ACTIVITY) if ACTIVITY in inputs else self.sure

    def _turns(self, name: str) -> Array:
        turns = np.asarray((self._clip[name].T * [STEPS_PER_SECOND, STEPS_PER_SECOND, 1]).round(), int)
        return turns[turns[:, 0].argsort(kind="stable")]

    @property
    def speakers(self) -> list[int]:
        return sorted({*self.sure[:, 2].tolist(), *self.all[:, 2].tolist()})

    def channel(self, speaker: int) -> int | None:
        """The speaker's own, if they have one."""
        own = int(self._clip[CHANNELS][speaker]) if CHANNELS in self._inputs else -1
        return own if own >= 0 else None

    def name(self, speaker: int) -> str | None:
        """None where speakers are not told apart."""
        if NAMES in self._inputs:
            return str(json.loads(self._clip[NAMES].item())[speaker])
        return own_name(self._clip.id, speaker) if self._inputs else None
