"""A part of ``CutSpeech``: who says what, and when, in a whole recording. No limit on length bears on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from preprocess.corpus.item import BY_MODEL, CUES, TEXT_ORIGIN
from preprocess.corpus.side_files.cues import Cue
from preprocess.corpus.side_files.spoken import full_name, has_false_times, spoken_cues
from preprocess.curation import speech
from preprocess.curation.cutting import covered
from preprocess.curation.speech import steps
from preprocess.curation.subtitles import snapped
from preprocess.curation.words.conversation import CONVERSATION, Conversation, Speaker
from preprocess.curation.words.scripts import in_whole_words
from preprocess.curation.words.word import NOBODY, Word, from_array
from preprocess.dsp.segments import Span, runs
from preprocess.dsp.types import Array
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Output, setting
from preprocess.stages.cutting.speech import LEVEL, SPEECH
from preprocess.stages.cutting.who_speaks import WhoSpeaks
from preprocess.text.spoken import rule_versions

HEARD_WORDS = "heard_words"
_MOST_OF_ANOTHER = 0.3  # seconds in a cue
_LEAST_OF_ONE = 0.5  # of a cue's time
_LEAST_AGREEMENT = 0.8  # of the time for which subtitles name a voice, for a name to be that voice's throughout


@dataclass(frozen=True, kw_only=True)
class WhoSaysWhat(ClipStage):
    """The words are those of subtitles, else those of the recording's text, and else those that were heard."""

    version: ClassVar[int] = 2
    streams: ClassVar[bool] = True

    speaker_inputs: tuple[str, ...] = setting(affects=False)
    is_heard: bool = setting(affects=False)
    is_origin_listed: bool = setting(affects=False)

    @property
    def inputs(self) -> Sequence[str]:
        return SPEECH, LEVEL, *self.speaker_inputs, *([HEARD_WORDS] if self.is_heard else [])

    @property
    def fields(self) -> Sequence[str]:
        fields = ["id", "speaker", CUES]
        if self.is_heard:
            fields += ["text", TEXT_ORIGIN] if self.is_origin_listed else ["text"]
        return fields

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(CONVERSATION, (), "str", ignores=GRID_SETTINGS, suffix=".json"),)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | rule_versions()

    def compute(self, clip: Clip) -> dict[str, Array]:
        who = WhoSpeaks(clip, self.speaker_inputs)
        sounding = covered(speech.phrases(clip[SPEECH], clip[LEVEL]), len(clip[LEVEL]))
        words = self._words(clip, who, sounding)
        words = words and in_whole_words(words)
        named = _names_of_voices(words or ()) if self.speaker_inputs else {}
        speakers = {
            number: Speaker(named.get(number) or who.name(number) or clip.field("speaker"), who.channel(number))
            for number in who.speakers
        }
        turns = who.all.tolist() if self.speaker_inputs else [[*span, 0] for span in runs(sounding)]
        return {CONVERSATION: Conversation(speakers, turns, words).to_array()}

    def _words(self, clip: Clip, who: WhoSpeaks, sounding: Array) -> list[Word] | None:
        heard = from_array(clip[HEARD_WORDS]) if self.is_heard else None
        listed = [Cue(*cue) for cue in clip.field(CUES) or ()]
        if not has_false_times(listed) and (cues := spoken_cues(listed)):
            cues = [cue._replace(speaker=cue.speaker and full_name(cue.speaker, clip.id)) for cue in cues]
            return list(_of_cues(cues, heard or [], snapped(cues, sounding, clip[LEVEL]), who.sure))
        if not heard or not clip.field("text"):
            return heard
        if self.is_origin_listed and clip.field(TEXT_ORIGIN) == BY_MODEL:
            return heard
        from preprocess.curation.words.given import from_book  # it loads Numba

        return from_book(clip.field("text"), heard)


def _of_cues(cues: Sequence[Cue], heard: Sequence[Word], spans: Sequence[Span | None], turns: Array) -> Iterator[Word]:
    """A cue whose words were not heard stays whole, with its own times."""
    from preprocess.curation.words.given import from_cues

    done = 0
    for cue, words, span in zip(cues, from_cues(cues, heard), spans, strict=True):
        if span and not words:
            speaker = _only_speaker(span, turns)
            words = [Word(f" {cue.text}", *span, speaker, is_given=True, is_cue=True, name=cue.speaker)]
        for word in words:
            if word.stop > done:
                yield replace(word, start=max(word.start, done))
            elif not word.is_cue:
                yield replace(word, start=done, stop=done)
            done = max(done, word.stop)


def _only_speaker(span: Span, turns: Array) -> int:
    shared = np.maximum(np.minimum(turns[:, 1], span[1]) - np.maximum(turns[:, 0], span[0]), 0)
    each = np.bincount(turns[:, 2], shared, minlength=1)
    is_alone = each.sum() - each.max() <= steps(_MOST_OF_ANOTHER) and each.max() >= _LEAST_OF_ONE * (span[1] - span[0])
    return int(each.argmax()) if is_alone else NOBODY


def _names_of_voices(words: Sequence[Word]) -> dict[int, str]:
    """Subtitles often name a speaker only once. A voice that they give several names gets none."""
    times: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for word in words:
        if word.name:
            times[word.speaker][word.name] += word.stop - word.start
    return {
        voice: name
        for voice, own in times.items()
        for name, time in own.items()
        if time > _LEAST_AGREEMENT * sum(own.values())
    }
