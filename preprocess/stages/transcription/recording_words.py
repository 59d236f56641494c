"""A part of ``Transcribe``: the words of a whole recording, which are heard before it is cut."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, islice
from typing import Any, ClassVar

import numpy as np

from preprocess.curation import speech
from preprocess.curation.cutting import covered
from preprocess.curation.words import windows
from preprocess.curation.words.hearing import Hearing, Window
from preprocess.curation.words.scripts import in_one_script, settled_language
from preprocess.curation.words.windows import Packed
from preprocess.curation.words.word import Word, from_array, to_array
from preprocess.dsp.types import Array
from preprocess.stages.api import GRID_SETTINGS, Clip, Output
from preprocess.stages.cutting.conversation import HEARD_WORDS
from preprocess.stages.cutting.speech import LEVEL, SPEECH
from preprocess.stages.cutting.voice_tracks import MIX, pieces_of
from preprocess.stages.cutting.who_speaks import WhoSpeaks
from preprocess.stages.transcription.listening import LONGEST, Listening


@dataclass(frozen=True, kw_only=True)
class RecordingWords(Listening):
    """Each window holds one speaker's phrases, from their own channel if they have one."""

    streams: ClassVar[bool] = True
    only_for_cutting: ClassVar[bool] = True

    _speaker_inputs: tuple[str, ...] = ()

    @property
    def inputs(self) -> Sequence[str]:
        return SPEECH, LEVEL, *self._speaker_inputs

    @property
    def outputs(self) -> Sequence[Output]:
        return (Output(HEARD_WORDS, (), "str", ignores=GRID_SETTINGS, coupled=True, suffix=".json"),)

    def compute_batch(self, model: Any, batch: Sequence[Any], wanted: Set[str]) -> list[dict[str, Any]]:
        return [{HEARD_WORDS: to_array(self._words(model, clip))} for clip in batch]

    def _words(self, model: Any, clip: Clip) -> list[Word]:
        token, language = self.language_of(clip)
        together = max(int(self.seconds_per_batch(model.device) / LONGEST), 1)
        stream, numbers = self._windows(clip, token), count()
        words: list[Word] = []
        while group := list(islice(stream, together)):
            # A group is heard only if a killed run has not left all of its windows' words.
            hearings = cache(partial(self.hear, model, [window for _, window in group]))
            for place, (packed, window) in enumerate(group):
                compute = partial(self._of_window, model, packed, window, hearings, place, words)
                words += from_array(clip.resumable(next(numbers), compute))
        words = in_one_script(sorted(words, key=lambda word: word.middle), self.prompt or "")
        return [replace(word, language=language) for word in words] if language else words

    def _of_window(
        self,
        model: Any,
        packed: Packed,
        window: Window,
        hearings: Callable[[], list[Hearing]],
        place: int,
        earlier: Sequence[Word],
    ) -> Array:
        hearing = hearings()[place]
        seconds = np.count_nonzero(window.sounding) / speech.STEPS_PER_SECOND
        if (settled := settled_language(hearing.language, earlier, seconds)) != hearing.language:
            (hearing,) = self.hear(model, [window._replace(language=settled)])
        return to_array(map(packed.in_recording, hearing.words))

    def _windows(self, clip: Clip, token: str | None) -> Iterator[tuple[Packed, Window]]:
        level, who = clip[LEVEL], WhoSpeaks(clip, self._speaker_inputs)
        sounding = covered(speech.phrases(clip[SPEECH], level), len(level))
        for channel in dict.fromkeys(map(who.channel, who.speakers)):
            own = [speaker for speaker in who.speakers if who.channel(speaker) == channel]
            turns, sure = (x[np.isin(x[:, 2], own)] for x in (who.all, who.sure))
            planned = windows.packed(windows.floor_of(turns, sure, level), sounding, level)
            pieces = pieces_of(clip, MIX if channel is None else channel, speech.PIECE)
            for packed, samples in windows.with_samples(planned, pieces):
                yield packed, Window(samples, packed.sounding, token).part(0, len(packed.places))
