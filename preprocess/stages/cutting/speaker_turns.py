"""A part of ``Speakers``: the turns. It stands apart so that another count of speakers runs no model again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np

from preprocess.curation import turns, voices
from preprocess.curation.speech import STEPS_PER_SECOND
from preprocess.dsp.types import Array
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Output
from preprocess.stages.cutting.linked_speakers import VOICES
from preprocess.stages.cutting.voice_tracks import HEARD_FROM, HeardChannel, heard_in
from preprocess.stages.cutting.who_speaks import ACTIVITY, CHANNELS, TURNS

VECTORS = "voice_vectors"


@dataclass(frozen=True, kw_only=True)
class SpeakerTurns(ClipStage):
    """``speaker_activity`` has each turn's start and end in seconds and its speaker's number, in the order in which
    they first speak. ``speaker_turns`` has the parts of those that are surely one voice, in the mix or in that
    speaker's channel. ``speaker_channels`` has each speaker's own channel or -1, and ``speaker_voices`` their vector.
    """

    version: ClassVar[int] = 3
    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    count: int | None
    distance: float

    @property
    def inputs(self) -> Sequence[str]:
        return *HEARD_FROM, VECTORS

    @property
    def outputs(self) -> Sequence[Output]:
        return (
            Output(TURNS, ("bounds", "turns"), "float64"),
            Output(ACTIVITY, ("bounds", "turns"), "float64"),
            Output(CHANNELS, ("speakers",), "int64"),
            Output(VOICES, ("speakers", "channels"), full_precision=True),
        )

    def compute(self, clip: Clip) -> dict[str, Array]:
        heard = list(heard_in(clip))
        sizes = [len(part) for x in heard for part in (x.utterances, x.probes)]
        parts = np.split(clip[VECTORS], np.cumsum(sizes)[:-1])
        of_utterances, of_probes = parts[::2], parts[1::2]
        counts = self._counts(heard, of_utterances)
        every: list[turns.Turn] = []
        sure: list[turns.Turn] = []
        channels: list[int] = []  # for each speaker
        centres: list[Array] = []
        for one, vectors, probes, count in zip(heard, of_utterances, of_probes, counts, strict=True):
            labels = voices.label(one.utterances, vectors, self.distance, count)
            is_anothers = voices.is_anothers(probes, labels.speakers[one.owners], labels.centres, self.distance)
            unsure = [*compress(one.utterances, labels.is_doubtful), *compress(one.probes, is_anothers)]
            who = turns.speakers_of_tracks(one.tracks, one.level, one.utterances, labels.speakers + len(channels))
            every += turns.all_turns(who)
            sure += turns.sure_turns(who, one.tracks, one.level, unsure)
            channels += [one.channel] * len(labels.centres)
            centres += list(labels.centres)
        order = list(dict.fromkeys(turn.speaker for turn in sorted(every)))
        return {
            TURNS: _in_seconds(sure, order),
            ACTIVITY: _in_seconds(every, order),
            CHANNELS: np.array(channels)[order],
            VOICES: np.array(centres)[order],
        }

    def _counts(self, heard: Sequence[HeardChannel], vectors: Sequence[Array]) -> list[int | None]:
        """Each channel has one of the ``count`` speakers, and the rest go where most voices are heard."""
        if not self.count or len(heard) == 1:
            return [self.count] * len(heard)
        labels = (voices.label(x.utterances, own, self.distance, None) for x, own in zip(heard, vectors, strict=True))
        found = np.array([len(x.centres) for x in labels])
        counts = np.ones(len(heard), int)
        for _ in range(self.count - len(heard)):
            counts[np.argmax(found / counts)] += 1
        return list(counts.tolist())


def _in_seconds(found: Sequence[turns.Turn], order: list[int]) -> Array:
    rows = [(x.start / STEPS_PER_SECOND, x.stop / STEPS_PER_SECOND, order.index(x.speaker)) for x in found]
    return np.array(sorted(rows)).reshape(-1, 3).T
