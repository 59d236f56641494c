"""The ``Transcript`` stage: how far what is heard in a clip is from its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Field, Output, Stage, require
from preprocess.stages.api.languages import LANGUAGE
from preprocess.stages.transcription.listening import DEFAULT_MODEL, HEARD, Listening
from preprocess.text import extra
from preprocess.text.language import language_code
from preprocess.text.letters import sounds

ERROR = "text_error"


@dataclass(frozen=True, kw_only=True)
class Transcript(Listening):
    """In a recipe that transcribes, it goes by what that stage has heard."""

    _listens: bool = True

    def resolve(self, context: Context) -> Self:
        if not (listener := context.maker_of(HEARD)):
            return super().resolve(context)
        require(
            self.model in (DEFAULT_MODEL, getattr(listener, "model", None)) and not self.language,
            "the stage that transcribes listens for this one too, so give the model and the language there",
        )
        return replace(self, _listens=False)

    def parts(self) -> Sequence[Stage]:
        return (self, TextError()) if self._listens else (TextError(),)


@dataclass(frozen=True)
class TextError(ClipStage):
    """The edit distance between the letters of the two, as a share of the longer. A clip without text has none."""

    version: ClassVar[int] = 2

    def fingerprint(self) -> dict[str, Any]:
        return extra.japanese_version()

    @property
    def fields(self) -> Sequence[str]:
        return "text", HEARD, LANGUAGE

    @property
    def outputs(self) -> Sequence[Output]:
        return (Field(ERROR, ignores=GRID_SETTINGS),)

    def compute(self, clip: Clip) -> dict[str, Any]:
        from rapidfuzz.distance import Levenshtein

        if not clip.field("text"):
            return {ERROR: None}
        language = language_code(clip.field(LANGUAGE) or "") or ""
        text, heard = (sounds(clip.field(x) or "", language) for x in ("text", HEARD))
        return {ERROR: round(Levenshtein.normalized_distance(text, heard), 3)}
