"""The ``Transcript`` stage: how far what is heard in a clip is from its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from preprocess.corpus.item import BY_MODEL, HEARD, LANGUAGE, TEXT_ORIGIN
from preprocess.stages.api import GRID_SETTINGS, Clip, ClipStage, Context, Output, Stage, require, setting
from preprocess.stages.api.fields import Check
from preprocess.stages.cutting.conversation import HEARD_WORDS
from preprocess.stages.transcription.listening import DEFAULT_MODEL, Listening
from preprocess.text import extra
from preprocess.text.language import language_code
from preprocess.text.letters import sounds
from preprocess.text.spoken import rule_versions

ERROR = "text_error"


@dataclass(frozen=True, kw_only=True)
class Transcript(Listening):
    """In a recipe that transcribes, it goes by what that stage has heard."""

    _listens: bool = True
    _has_own_texts: bool = False

    def resolve(self, context: Context) -> Self:
        if not (listener := context.maker_of(HEARD_WORDS) or context.maker_of(HEARD)):
            return super().resolve(context)
        require(
            self.model in (DEFAULT_MODEL, getattr(listener, "model", None)) and not self.language and not self.prompt,
            "the stage that transcribes listens for this stage too, so give the model, language and prompt there",
        )
        return replace(self, _listens=False, _has_own_texts=context.maker_of(TEXT_ORIGIN) is not None)

    def parts(self) -> Sequence[Stage]:
        return (self, TextError()) if self._listens else (TextError(self._has_own_texts),)


@dataclass(frozen=True)
class TextError(ClipStage):
    """The edit distance between the letters of the two, as a share of the longer.

    A clip without text has none, and so has one whose text is only what the recipe has heard.
    """

    version: ClassVar[int] = 2

    has_own_texts: bool = setting(False, affects=False)

    def fingerprint(self) -> dict[str, Any]:
        return rule_versions() | extra.japanese_version()

    @property
    def fields(self) -> Sequence[str]:
        return "text", HEARD, LANGUAGE, *([TEXT_ORIGIN] if self.has_own_texts else [])

    @property
    def outputs(self) -> Sequence[Output]:
        return (Check(ERROR, ignores=GRID_SETTINGS, null_means="there is no text of yours to compare with Whisper's"),)

    def compute(self, clip: Clip) -> dict[str, Any]:
        from rapidfuzz.distance import Levenshtein

        is_models = self.has_own_texts and clip.field(TEXT_ORIGIN) == BY_MODEL
        if not clip.field("text") or (is_models and clip.field("text") == clip.field(HEARD)):
            return {ERROR: None}
        language = language_code(clip.field(LANGUAGE) or "") or ""
        text, heard = (sounds(clip.field(x) or "", language) for x in ("text", HEARD))
        return {ERROR: round(Levenshtein.normalized_distance(text, heard), 3)}
