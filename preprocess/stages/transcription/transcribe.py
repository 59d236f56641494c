"""The ``transcribe`` stage: a text for each clip, which is the corpus's where it has one, and else Whisper's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from preprocess.corpus.item import RECORDING_TEXT, TEXT_ORIGIN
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
from preprocess.stages.api.languages import LANGUAGE
from preprocess.stages.transcription.listening import CONFIDENCE, HEARD, UNSPACED_LANGUAGES, Listening
from preprocess.stages.transcription.unmatched import PASSAGES, Unmatched
from preprocess.store.format.rows import NO_SPEECH
from preprocess.text.language import base_language
from preprocess.util.wording import shortened

if TYPE_CHECKING:
    from preprocess.curation.book import Book


@dataclass(frozen=True, kw_only=True)
class Transcribe(Listening):
    """A segment of a recording that has a text of the whole, such as a chapter, gets its words from that text."""

    min_confidence: float = setting(0.37, affects=False)  # a mean log probability of -1, as in the paper
    _is_origin_listed: bool = False
    _cuts: bool = False

    def resolve(self, context: Context) -> Self:
        require(0 <= self.min_confidence <= 1, f"min_confidence={self.min_confidence:g} must be from 0 to 1")
        cuts = any(isinstance(stage, SegmentStage) for stage in context.stages.values())
        return replace(super().resolve(context), _is_origin_listed=TEXT_ORIGIN in (context.fields or ()), _cuts=cuts)

    def parts(self) -> Sequence[Stage]:
        choice = ChosenText(
            min_confidence=self.min_confidence,
            is_origin_listed=self._is_origin_listed and not self._cuts,
            cuts=self._cuts,
        )
        return (self, choice, Unmatched()) if self._cuts else (self, choice)


@dataclass(frozen=True, kw_only=True)
class ChosenText(ClipStage):
    """A part of its own, so that a corrected text does not run the model again."""

    version: ClassVar[int] = 2

    min_confidence: float
    is_origin_listed: bool = setting(affects=False)
    cuts: bool = setting(affects=False)

    @property
    def fields(self) -> Sequence[str]:
        fields = ["text", HEARD, CONFIDENCE, LANGUAGE]
        if self.cuts:
            fields.append(RECORDING_TEXT)
        elif self.is_origin_listed:
            fields.append(TEXT_ORIGIN)
        return fields

    @property
    def outputs(self) -> Sequence[Output]:
        return [
            Field(name, ignores=GRID_SETTINGS) for name in ("text", TEXT_ORIGIN, *([PASSAGES] if self.cuts else []))
        ]

    def compute(self, clip: Clip) -> dict[str, Any]:
        heard, language = clip.field(HEARD), base_language(clip.field(LANGUAGE))
        whole = clip.field(RECORDING_TEXT) if self.cuts else None
        if (given := clip.field("text") or "").strip():
            origin = clip.field(TEXT_ORIGIN) if self.is_origin_listed else None
            spans = [list(x.span) for x in _book(whole, language).find(given) if x.span] if whole else None
            return {"text": given, TEXT_ORIGIN: origin or "corpus", PASSAGES: spans}
        if heard is None:
            raise ClipError("looping", f"The model repeats itself on {clip.id}. Listen to it, or try a larger model.")
        if not heard:
            raise ClipError(NO_SPEECH, f"The model hears no speech in {clip.id}. If it has some, try a larger model.")
        parts = _book(whole, language).find(heard) if whole else []
        passages = [list(part.span) for part in parts if part.span] if whole else None
        is_from_book = bool(parts) and all(part.span for part in parts)
        if not is_from_book and clip.field(CONFIDENCE) < self.min_confidence:
            raise ClipError(
                "unsure",
                f"The model may have made up {shortened(heard, 40)!r} for {clip.id}: its confidence is "
                f"{clip.field(CONFIDENCE):g}. Set the language, try a larger model, or lower min_confidence.",
            )
        text = ("" if language in UNSPACED_LANGUAGES else " ").join(part.text for part in parts)
        return {
            "text": text if passages else heard,
            TEXT_ORIGIN: "corpus" if is_from_book else "model",
            PASSAGES: passages,
        }


@lru_cache(maxsize=4)
def _book(text: str, language: str) -> "Book":
    from preprocess.curation.book import Book  # it loads Numba

    return Book(text, language)
