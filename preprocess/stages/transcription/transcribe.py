"""The ``transcribe`` stage: a text for each clip, which is the corpus's where it has one, and else Whisper's."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, ClassVar, Self

from preprocess.corpus.item import BY_MODEL, HEARD, HEARD_CONFIDENCE, LANGUAGE, RECORDING_TEXT, TEXT_ORIGIN, WORD_TIMES
from preprocess.errors import ClipError
from preprocess.stages.api import (
    GRID_SETTINGS,
    Clip,
    ClipStage,
    Context,
    Field,
    Output,
    SegmentStage,
    Stage,
    require,
    setting,
)
from preprocess.stages.cutting.speech import SPEECH
from preprocess.stages.cutting.who_speaks import ACTIVITY, CHANNELS, speaker_inputs
from preprocess.stages.transcription.listening import Listening
from preprocess.stages.transcription.recording_words import RecordingWords
from preprocess.stages.transcription.unmatched import PASSAGES, Unmatched
from preprocess.store.format.rows import NO_SPEECH
from preprocess.text.language import base_language
from preprocess.text.spoken import rule_versions
from preprocess.util.unspaced import UNSPACED_LANGUAGES
from preprocess.util.wording import shortened

if TYPE_CHECKING:
    from preprocess.curation.book import Book


@dataclass(frozen=True, kw_only=True)
class Transcribe(Listening):
    """Where recordings are cut by their words, it hears them before that. A segment of one that has a text of the
    whole, such as a chapter, gets its words from that text."""

    min_confidence: float = setting(0.37, affects=False)  # a mean log probability of -1, as in the paper
    _is_origin_listed: bool = False
    _cuts: bool = False
    _speaker_inputs: tuple[str, ...] | None = None  # None unless whole recordings are heard

    def resolve(self, context: Context) -> Self:
        require(0 <= self.min_confidence <= 1, f"min_confidence={self.min_confidence:g} must be from 0 to 1")
        earlier = takewhile(lambda stage: stage is not self, context.stages.values())
        cutters = [stage for stage in earlier if isinstance(stage, SegmentStage)]
        cuts_by_words = cutters and any(output.name == WORD_TIMES for output in cutters[-1].outputs)
        hears_recordings = cuts_by_words and context.maker_of(SPEECH)
        return replace(
            super().resolve(context),
            _is_origin_listed=TEXT_ORIGIN in (context.fields or ()),
            _cuts=any(isinstance(stage, SegmentStage) for stage in context.stages.values()),
            _speaker_inputs=speaker_inputs(context, ACTIVITY, CHANNELS) if hears_recordings else None,
        )

    def parts(self) -> Sequence[Stage]:
        listener: Listening = self
        is_origin_listed = self._is_origin_listed and not self._cuts
        if self._speaker_inputs is not None:
            listener = RecordingWords(**{x.name: getattr(self, x.name) for x in fields(RecordingWords)})
            is_origin_listed = True
        choice = ChosenText(min_confidence=self.min_confidence, is_origin_listed=is_origin_listed, cuts=self._cuts)
        return (listener, choice, Unmatched()) if self._cuts else (listener, choice)


@dataclass(frozen=True, kw_only=True)
class ChosenText(ClipStage):
    """A part of its own, so that a corrected text does not run the model again."""

    version: ClassVar[int] = 2

    min_confidence: float
    is_origin_listed: bool = setting(affects=False)
    cuts: bool = setting(affects=False)

    @property
    def fields(self) -> Sequence[str]:
        names = ["text", HEARD, HEARD_CONFIDENCE, LANGUAGE]
        if self.cuts:
            names.append(RECORDING_TEXT)
        if self.is_origin_listed:
            names.append(TEXT_ORIGIN)
        return names

    @property
    def outputs(self) -> Sequence[Output]:
        return [
            Field(name, ignores=GRID_SETTINGS) for name in ("text", TEXT_ORIGIN, *([PASSAGES] if self.cuts else []))
        ]

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | rule_versions()

    def compute(self, clip: Clip) -> dict[str, Any]:
        heard = clip.field(HEARD)
        language = base_language(clip.field(LANGUAGE) or "")
        whole = clip.field(RECORDING_TEXT) if self.cuts else None
        if (given := clip.field("text") or "").strip():
            origin = clip.field(TEXT_ORIGIN) if self.is_origin_listed else None
            spans = [list(x.span) for x in _book(whole, language).find(given) if x.span] if whole else None
            if self.cuts and origin == BY_MODEL:
                self._require_sure(clip)
            return {"text": given, TEXT_ORIGIN: origin or "corpus", PASSAGES: spans}
        if heard is None:
            raise ClipError("looping", f"The model repeats itself on {clip.id}. Listen to it, or try a larger model.")
        if not heard:
            raise ClipError(NO_SPEECH, f"The model hears no speech in {clip.id}. If it has some, try a larger model.")
        parts = _book(whole, language).find(heard) if whole else []
        passages = [list(part.span) for part in parts if part.span] if whole else None
        is_from_book = bool(parts) and all(part.span for part in parts)
        if not is_from_book:
            self._require_sure(clip)
        text = ("" if language in UNSPACED_LANGUAGES else " ").join(part.text for part in parts)
        return {
            "text": text if passages else heard,
            TEXT_ORIGIN: "corpus" if is_from_book else BY_MODEL,
            PASSAGES: passages,
        }

    def _require_sure(self, clip: Clip) -> None:
        if (confidence := clip.field(HEARD_CONFIDENCE) or 0.0) < self.min_confidence:
            raise ClipError(
                "unsure",
                f"The model may have made up {shortened(clip.field(HEARD), 40)!r} for {clip.id}: its confidence is "
                f"{confidence:g}. Set the language, try a larger model, or lower min_confidence.",
            )


@lru_cache(maxsize=4)
def _book(text: str, language: str) -> "Book":
    from preprocess.curation.book import Book  # it loads Numba

    return Book(text, language)
