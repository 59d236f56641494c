"""The ``cut`` stage of ``curate``: segments of speech with one speaker each, cut at pauses."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.corpus.cues import Cue
from preprocess.corpus.item import CUES
from preprocess.curation import speech
from preprocess.curation.cutting import Limits, grouped, within_limit
from preprocess.curation.speech import STEPS_PER_SECOND, Span, steps
from preprocess.curation.subtitles import snapped
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.base import GRID_SETTINGS, Context, require, require_positive
from preprocess.stages.clip import Clip
from preprocess.stages.fields import Field
from preprocess.stages.linked_speakers import NAMES, own_name
from preprocess.stages.new_clips import Segment, SegmentStage
from preprocess.stages.speakers import TURNS, Speakers
from preprocess.stages.speech import LEVEL, SPEECH
from preprocess.store.output import Output

_MOST_OF_ANOTHER = 0.3  # seconds in a cue
_LEAST_OF_ONE = 0.5  # of a cue's time


@dataclass(frozen=True, kw_only=True)
class CutSpeech(SegmentStage):
    """Without a ``Speakers`` stage the segments keep their recording's speaker. Subtitles say where to cut."""

    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    min_seconds: float = 3.0
    max_seconds: float = 30.0
    max_pause: float = 1.0
    margin: float = 0.15
    _speaker_inputs: tuple[str, ...] = ()

    def resolve(self, context: Context) -> Self:
        require_positive(self, "min_seconds", "max_pause")
        require(self.margin >= 0, f"margin={self.margin:g} must be 0 or more seconds")
        require(
            self.max_seconds >= max(self.min_seconds, 1),
            f"max_seconds={self.max_seconds:g} must be at least min_seconds={self.min_seconds:g}, and 1",
        )
        speakers = next((stage for stage in context.stages.values() if isinstance(stage, Speakers)), None)
        return replace(self, _speaker_inputs=() if not speakers else (TURNS, NAMES) if speakers.link else (TURNS,))

    @property
    def inputs(self) -> Sequence[str]:
        return SPEECH, LEVEL, *self._speaker_inputs

    @property
    def fields(self) -> Sequence[str]:
        return "id", CUES

    @property
    def outputs(self) -> Sequence[Output]:
        return Field("speaker"), Field("text")

    @property
    def _limits(self) -> Limits:
        shortest, longest = np.ceil(self.min_seconds * STEPS_PER_SECOND), self.max_seconds * STEPS_PER_SECOND
        return Limits(int(shortest), int(longest), steps(self.max_pause), steps(self.margin))

    def segments(self, clip: Clip) -> list[Segment]:
        phrases = speech.phrases(clip[SPEECH], clip[LEVEL])
        cues = sorted(Cue(*cue) for cue in clip.field(CUES) or ())
        found = list(
            self._by_cues(clip, phrases, cues) if cues else self._by_turns(clip, phrases, (0, len(clip[LEVEL])))
        )
        if not found:
            cause = "no cue of its subtitles fits" if cues else "no one speaks alone and clearly for"
            raise ClipError(
                "no_segments",
                f"{clip.source} has speech, but {cause} min_seconds={self.min_seconds:g} or more. Lower that"
                + (", or if the subtitles' times are wrong set corpus.cues=false." if cues else "."),
            )
        return [Segment(start / STEPS_PER_SECOND, stop / STEPS_PER_SECOND, fields) for (start, stop), fields in found]

    def _turns(self, clip: Clip) -> Array:
        """Start and stop in steps, and the speaker's number, as (turns, 3)."""
        if not self._speaker_inputs:
            return np.array([[0, len(clip[LEVEL]), 0]])
        return np.asarray((clip[TURNS].T * [STEPS_PER_SECOND, STEPS_PER_SECOND, 1]).round(), int)

    def _speaker(self, clip: Clip, number: int) -> dict[str, Any]:
        if NAMES in self._speaker_inputs:
            return {"speaker": json.loads(clip[NAMES].item())[number]}
        return {"speaker": own_name(clip.id, number)} if self._speaker_inputs else {}

    def _by_turns(self, clip: Clip, phrases: list[Span], within: Span) -> Iterator[tuple[Span, dict[str, Any]]]:
        edges = np.array(phrases).reshape(-1, 2)
        for start, stop, speaker in self._turns(clip).tolist():
            start, stop = max(start, within[0]), min(stop, within[1])
            own = edges[(edges[:, 1] > start) & (edges[:, 0] < stop)].clip(start, stop).tolist() if stop > start else []
            if pieces := within_limit([tuple(x) for x in own], clip[LEVEL], self._limits):
                for group in grouped(pieces, _room(pieces, edges, clip), clip[LEVEL], self._limits):
                    yield group.span, self._speaker(clip, speaker)

    def _by_cues(self, clip: Clip, phrases: list[Span], cues: list[Cue]) -> Iterator[tuple[Span, dict[str, Any]]]:
        """Cues are joined only where one would be too short, or ends within a phrase. A cue that is too long is cut
        as if there were none, and its segments find their words in the recording's text."""
        spans = snapped([(steps(cue.start), steps(cue.end)) for cue in cues], phrases, clip[LEVEL])
        turns, edges, limits = self._turns(clip), np.array(phrases).reshape(-1, 2), self._limits._replace(pause=0)

        def kind(pair: tuple[Cue, Span | None]) -> tuple[str, int | str] | None:
            cue, span = pair
            if span and span[1] - span[0] > limits.longest:
                return "long", 0
            speaker = span and (cue.speaker or _only_speaker(span, turns))
            return None if speaker is None else ("short", speaker)

        for found, pairs in groupby(zip(cues, spans, strict=True), kind):
            texts, own = zip(*((cue.text, span) for cue, span in pairs), strict=True)
            if found and found[0] == "long":
                yield from (segment for span in own for segment in self._by_turns(clip, phrases, span))
            elif found:
                speaker = {"speaker": found[1]} if isinstance(found[1], str) else self._speaker(clip, found[1])
                for group in grouped(own, _room(own, edges, clip), clip[LEVEL], limits):
                    yield group.span, speaker | {"text": " ".join(texts[group.members])}


def _room(own: Sequence[Span], phrases: Array, clip: Clip) -> Span:
    """Halfway to the speech on each side."""
    start, stop = own[0][0], own[-1][1]
    before = min(phrases[phrases[:, 0] < start, 1].max(initial=-start), start)
    after = max(phrases[phrases[:, 1] > stop, 0].min(initial=2 * len(clip[LEVEL]) - stop), stop)
    return int(before + start) // 2, int(stop + after) // 2


def _only_speaker(span: Span, turns: Array) -> int | None:
    shared = np.maximum(np.minimum(turns[:, 1], span[1]) - np.maximum(turns[:, 0], span[0]), 0)
    each = np.bincount(turns[:, 2], shared, minlength=1)
    is_alone = each.sum() - each.max() <= steps(_MOST_OF_ANOTHER) and each.max() >= _LEAST_OF_ONE * (span[1] - span[0])
    return int(each.argmax()) if is_alone else None
