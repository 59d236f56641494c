"""The ``cut`` stage of ``curate``: segments of speech with one speaker each, cut at sentences or else at pauses."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from preprocess.corpus.item import BY_MODEL, CUES, HEARD, HEARD_CONFIDENCE, LANGUAGE, TEXT_ORIGIN, WORD_TIMES
from preprocess.curation import speech
from preprocess.curation.cutting import Limits, grouped, room_around
from preprocess.curation.short_clips import as_one_clip
from preprocess.curation.speech import STEPS_PER_SECOND, steps
from preprocess.curation.stretches import Recording
from preprocess.curation.utterances import SPEAKS
from preprocess.curation.words.conversation import CONVERSATION, Conversation
from preprocess.curation.words.sentences import cut_costs
from preprocess.curation.words.word import Word, confidence_of, from_array, text_of
from preprocess.dsp.segments import Span, runs
from preprocess.errors import ClipError
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    Context,
    Field,
    LeftOut,
    Output,
    Segment,
    SegmentStage,
    Stage,
    require_positive,
)
from preprocess.stages.cutting.conversation import HEARD_WORDS, WhoSaysWhat
from preprocess.stages.cutting.cut import require_limits
from preprocess.stages.cutting.speech import LEVEL, SPEECH
from preprocess.stages.cutting.voice_tracks import TRACKS
from preprocess.stages.cutting.who_speaks import ACTIVITY, CHANNELS, MAIN_VOICE, NAMES, TURNS, WhoSpeaks, speaker_inputs
from preprocess.store.format.rows import GUEST
from preprocess.text.spoken import rule_versions


@dataclass(frozen=True, kw_only=True)
class CutSpeech(SegmentStage):
    """Unless a stage makes ``speaker_turns``, segments keep their recording's speaker."""

    version: ClassVar[int] = 3
    streams: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = GRID_SETTINGS

    min_seconds: float = 2.0
    max_seconds: float = 30.0
    max_pause: float = 1.0
    margin: float = 0.15
    whole_clips: bool = False
    _speaker_inputs: tuple[str, ...] = ()
    _tracks: tuple[str, ...] = ()
    _main_voice: tuple[str, ...] = ()
    _is_heard: bool = False
    _columns: frozenset[str] = frozenset()  # of the corpus, which the segments get anew

    def resolve(self, context: Context) -> Self:
        require_positive(self, "min_seconds", "max_pause")
        require_limits(self.min_seconds, self.max_seconds, self.margin, least=1)
        return replace(
            self,
            _speaker_inputs=speaker_inputs(context, ACTIVITY, NAMES, CHANNELS),
            _tracks=(TRACKS,) if context.maker_of(TRACKS) else (),
            _main_voice=(MAIN_VOICE,) if context.maker_of(MAIN_VOICE) else (),
            _is_heard=context.maker_of(HEARD_WORDS) is not None,
            _columns=frozenset({LANGUAGE, TEXT_ORIGIN}.intersection(context.fields or ())),
        )

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | rule_versions()

    def parts(self) -> Sequence[Stage]:
        is_listed = TEXT_ORIGIN in self._columns
        words = WhoSaysWhat(speaker_inputs=self._speaker_inputs, is_heard=self._is_heard, is_origin_listed=is_listed)
        return words, self

    @property
    def inputs(self) -> Sequence[str]:
        heard = [HEARD_WORDS] if self._is_heard else []
        return SPEECH, LEVEL, CONVERSATION, *self._speaker_inputs[:1], *self._tracks, *self._main_voice, *heard

    @property
    def fields(self) -> Sequence[str]:
        of_text = ["text", CUES, *self._columns & {TEXT_ORIGIN}] if self.whole_clips else []
        return [*self._columns & {LANGUAGE}, *of_text]

    @property
    def outputs(self) -> Sequence[Output]:
        heard = [TEXT_ORIGIN, HEARD, HEARD_CONFIDENCE, LANGUAGE] if self._is_heard else []
        return [Field(name) for name in ("speaker", "text", WORD_TIMES, *heard)]

    @property
    def _limits(self) -> Limits:
        shortest, longest = np.ceil(self.min_seconds * STEPS_PER_SECOND), self.max_seconds * STEPS_PER_SECOND
        return Limits(int(shortest), int(longest), steps(self.max_pause), steps(self.margin))

    def segments(self, clip: Clip) -> list[Segment | LeftOut]:
        conversation = Conversation.from_array(clip[CONVERSATION])
        phrases = np.array(speech.phrases(clip[SPEECH], clip[LEVEL]), int).reshape(-1, 2)
        recording = Recording(conversation, WhoSpeaks(clip, self._speaker_inputs[:1]).sure, phrases, clip[LEVEL])
        if self.whole_clips:
            recording = as_one_clip(recording, self._given_text(clip), self._limits.longest)
        stretches = list(recording.stretches(self._limits))
        found = [segment for stretch in stretches for segment in self._divided(stretch, recording)]
        voiced = runs(clip[TRACKS].max((0, 1)) >= SPEAKS) if self._tracks else []
        left_out = list(recording.left_out(stretches, [span for span, _ in found], voiced))
        if not found:
            raise self._no_segments(clip, left_out)
        heard = from_array(clip[HEARD_WORDS]) if self._is_heard else []
        middles = np.array([word.middle for word in heard])
        main_names = json.loads(clip[MAIN_VOICE].item()) if self._main_voice else None
        segments = []
        for span, words in found:
            name = main_names[words[0].speaker] if main_names else conversation.name_of(words[0])
            if name is None:
                left_out.append((span, GUEST))
                continue
            fields = {"speaker": name, **_text_fields(words, span[0])}
            channel = conversation.speakers[words[0].speaker].channel
            if self._is_heard:
                within = (heard[x] for x in np.flatnonzero((span[0] <= middles) & (middles < span[1])))
                own = [word for word in within if conversation.speakers[word.speaker].channel == channel]
                fields |= _heard_fields(words, own, heard)
            segments.append(Segment(*_seconds(span), fields, channel))
        return [*segments, *(LeftOut(*_seconds(span), reason) for span, reason in left_out)]

    def _given_text(self, clip: Clip) -> str:
        """Of the whole recording, unless it is a model's or subtitles have it."""
        is_models = TEXT_ORIGIN in self._columns and clip.field(TEXT_ORIGIN) == BY_MODEL
        return "" if is_models or clip.field(CUES) else clip.field("text") or ""

    def _divided(self, stretch: list[Word], recording: Recording) -> Iterator[tuple[Span, list[Word]]]:
        """Whole cues are joined only where one would be too short, or ends within a sentence or a phrase."""
        spans = [(word.start, word.stop) for word in stretch]
        limits = self._limits._replace(pause=0) if stretch[0].is_cue else self._limits
        room = room_around(spans, recording.phrases, len(recording.level))
        for group in grouped(spans, room, recording.level, limits, cut_costs(stretch)):
            yield group.span, stretch[group.members]

    def _no_segments(self, clip: Clip, left_out: list[tuple[Span, str]]) -> ClipError:
        lost = Counter[str]()
        for (start, stop), reason in left_out:
            lost[reason] += stop - start
        remedies = [f"Lower min_seconds={self.min_seconds:g}"]
        if TURNS in self._speaker_inputs:
            remedies.append("if it has one speaker, drop the stage with '~stages.speakers'")
        if lost["no_text"]:
            remedies.append("if it has subtitles whose times are wrong, set corpus.cues=false")
        reasons = ", ".join(f"{x / STEPS_PER_SECOND:.1f} s as {reason}" for reason, x in lost.most_common())
        message = f"{clip.source} has speech, but no stretch of one clear voice that is long enough ({reasons})."
        return ClipError("no_segments", f"{message} {'; or '.join(remedies)}.")


def _seconds(span: Span) -> tuple[float, float]:
    return span[0] / STEPS_PER_SECOND, span[1] / STEPS_PER_SECOND


def _text_fields(words: Sequence[Word], start: int) -> dict[str, Any]:
    """A text that is all the model's is left for the stage that transcribes, which judges it."""
    times = []
    for word in words:
        seconds = _seconds((word.start - start, word.stop - start))
        times.append({"word": word.text.strip(), "start": seconds[0], "end": seconds[1]})
    is_timed = all(word.text and not word.is_cue for word in words)
    has_given = any(word.is_given for word in words)
    return {"text": text_of(words) if has_given else None, WORD_TIMES: times if is_timed else None}


def _heard_fields(words: Sequence[Word], heard: Sequence[Word], everywhere: Sequence[Word]) -> dict[str, Any]:
    """A segment in which nothing was heard has its recording's language."""
    if not any(word.is_given for word in words) and any(word.tokens for word in words):
        heard = words
    languages = Counter(word.language for word in heard or everywhere)
    return {
        TEXT_ORIGIN: "corpus" if all(word.is_given for word in words) else BY_MODEL,
        HEARD: text_of(heard),
        HEARD_CONFIDENCE: confidence_of(heard),
        LANGUAGE: max(languages, key=languages.__getitem__, default=None),
    }
