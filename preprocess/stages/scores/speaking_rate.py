"""The ``rate`` stage: how fast a clip's text is spoken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from preprocess.corpus.item import LANGUAGE
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Field, Output, setting
from preprocess.stages.api.languages import AUTO, ENGLISH
from preprocess.text import extra
from preprocess.text.language import base_language
from preprocess.text.letters import joined, length_in_letters, spoken_words
from preprocess.text.spoken import rule_versions


@dataclass(frozen=True, kw_only=True)
class SpeakingRate(ClipStage):
    """Letters a second, with numbers spoken out. A clip without text has none."""

    _language: str | None = setting(None)  # None if a stage gives each clip's
    _column: str | None = None  # that has a clip's own language, which comes first

    def resolve(self, context: Context) -> Self:
        extra.require_spoken_form()
        if context.maker_of(LANGUAGE):
            return replace(self, _column=LANGUAGE)
        column = context.languages.column if context.languages.has_others_than(context.language) else None
        language = ENGLISH if context.language == AUTO else context.language
        return replace(self, _language=language, _column=LANGUAGE if context.fields is None else column)

    @property
    def fields(self) -> Sequence[str]:
        return ("text", self._column) if self._column else ("text",)

    @property
    def outputs(self) -> Sequence[Output]:
        return (Field("speaking_rate", ignores=GRID_SETTINGS),)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | rule_versions(self._language)

    def compute(self, clip: Clip) -> dict[str, Any]:
        own = base_language(str(clip.field(self._column) or "")) if self._column else ""
        language = own or base_language(self._language or "") or ENGLISH
        words = spoken_words(clip.field("text") or "", language)
        return {"speaking_rate": round(length_in_letters(joined(words)) / clip.seconds, 2) if words else None}
