"""The ``cut`` stage of ``curate``: segments of speech with one speaker each, cut at pauses."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.corpus.item import CUES
from preprocess.corpus.side_files.cues import Cue
from preprocess.corpus.side_files.spoken import full_name, spoken_cues
from preprocess.curation import speech
from preprocess.curation.cutting import Limits, grouped, within_limit
from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.curation.subtitles import snapped
from preprocess.dsp.segments import Span
from preprocess.dsp.types import Array
from preprocess.errors import ClipError
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    Context,
    Field,
    Output,
    Segment,
    SegmentStage,
    require,
    require_positive,
)
from preprocess.stages.cutting.linked_speakers import NAMES, own_name
from preprocess.stages.cutting.speakers import TURNS
from preprocess.stages.cutting.speech import LEVEL, SPEECH

_MOST_OF_ANOTHER = 0.3  # seconds in a cue
_LEAST_OF_ONE = 0.5  # of a cue's time


@dataclass(frozen=True, kw_only=True)
class CutSpeech(SegmentStage):
    """Subtitles say where to cut. Unless a stage makes ``speaker_turns``, segments keep their recording's speaker."""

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
        return replace(self, _speaker_inputs=tuple(filter(context.maker_of, (TURNS, NAMES))))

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
        cues = spoken_cues([Cue(*cue) for cue in clip.field(CUES) or ()])
        if cues:
            found = list(self._by_cues(clip, phrases, cues))
        else:
            whole = 0, len(clip[LEVEL])
            found = [(span, self._speaker(clip, number)) for span, number in self._by_turns(clip, phrases, whole)]
        if not found:
            remedies = [f"Lower min_seconds={self.min_seconds:g}"]
            if self._speaker_inputs:
                remedies.append("if it has one speaker, drop the stage with '~stages.speakers'")
            if cues:
                remedies.append("if its subtitles' times are wrong, set corpus.cues=false")
            message = f"{clip.source} has speech, but no stretch of one clear voice that is long enough."
            raise ClipError("no_segments", f"{message} {'; or '.join(remedies)}.")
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

    def _by_turns(self, clip: Clip, phrases: list[Span], within: Span) -> Iterator[tuple[Span, int]]:
        """Each segment with its speaker's number."""
        edges = np.array(phrases).reshape(-1, 2)
        for start, stop, speaker in self._turns(clip).tolist():
            start, stop = max(start, within[0]), min(stop, within[1])
            own = edges[(edges[:, 1] > start) & (edges[:, 0] < stop)].clip(start, stop).tolist() if stop > start else []
            if pieces := within_limit([tuple(x) for x in own], clip[LEVEL], self._limits):
                for group in grouped(pieces, _room(pieces, edges, clip), clip[LEVEL], self._limits):
                    yield group.span, speaker

    def _by_cues(self, clip: Clip, phrases: list[Span], cues: list[Cue]) -> Iterator[tuple[Span, dict[str, Any]]]:
        """Cues are joined only where one would be too short, or ends within a phrase. A cue that is too long is cut
        as if there were none, and its segments find their words in the recording's text."""
        spans, turns = snapped(cues, phrases, clip[LEVEL]), self._turns(clip)
        edges, limits = np.array(phrases).reshape(-1, 2), self._limits._replace(pause=0)
        voices = [_only_speaker(span, turns) if span else None for span in spans]
        names = _names_of_voices(cues, voices) if self._speaker_inputs else {}

        def speaker(name: str, voice: int) -> dict[str, Any]:
            name = name or names.get(voice, "")
            return {"speaker": full_name(name, clip.id)} if name else self._speaker(clip, voice)

        short: list[tuple[dict[str, Any] | None, str, Any]] = []
        for cue, span, voice in zip(cues, spans, voices, strict=True):
            is_long = span is not None and span[1] - span[0] > limits.longest
            short.append((None if is_long or voice is None else speaker(cue.speaker, voice), cue.text, span))
            for part, own in self._by_turns(clip, phrases, span) if span and is_long else ():
                yield part, speaker(cue.speaker, own)
        for fields, members in groupby(short, lambda member: member[0]):
            _, texts, own_spans = zip(*members, strict=True)
            if fields is not None:
                for group in grouped(own_spans, _room(own_spans, edges, clip), clip[LEVEL], limits):
                    yield group.span, fields | {"text": " ".join(texts[group.members])}


def _names_of_voices(cues: Sequence[Cue], voices: Sequence[int | None]) -> dict[int, str]:
    """Subtitles often name a speaker only once. A voice that they give several names gets none."""
    names: dict[int, set[str]] = defaultdict(set)
    for cue, voice in zip(cues, voices, strict=True):
        if cue.speaker and voice is not None:
            names[voice].add(cue.speaker)
    return {voice: own.pop() for voice, own in names.items() if len(own) == 1}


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
