"""What ``Transcribe`` and ``Transcript`` share: the words that Whisper hears in a clip."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from preprocess.dsp.segments import quietest_cuts
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError
from preprocess.models.recognition import whisper_vocabulary
from preprocess.stages.api import GRID_SETTINGS, Clip, Context, Field, Output, require, setting
from preprocess.stages.api.languages import AUTO, LANGUAGE
from preprocess.stages.encoders.model import ModelStage
from preprocess.text import extra
from preprocess.text.language import base_language
from preprocess.util.hashing import hash_file, hash_value

HEARD, CONFIDENCE = "heard", "heard_confidence"
DEFAULT_MODEL = "openai/whisper-small"
UNSPACED_LANGUAGES = ("zh", "yue", "ja", "th", "lo", "my", "km", "bo")
_LONGEST = 30.0  # seconds that Whisper hears at once
_NO_SPEECH = 0.6  # silence is taken when it is likelier than this, and than the typical token that the model gives


class _Prepared(NamedTuple):
    pieces: list[Samples]
    token: str | None  # Whisper's code for the language, or None to detect it
    language: str | None  # as the manifest is to have it


@dataclass(frozen=True, kw_only=True)
class Listening(ModelStage):
    """``heard`` is empty where the model hears no speech, and None where it goes round in a loop."""

    progress_label: ClassVar[str] = "transcribing"

    model: str = DEFAULT_MODEL
    language: str | None = None  # by default the run's
    _languages: tuple[str, ...] = ()
    _vocabulary: str = setting("")
    _column: str | None = None
    _language_of_corpus: str | None = None  # for new audio, where each clip of the corpus stated it

    def resolve(self, context: Context) -> Self:
        extra.require_spoken_form()
        stage = self.located(*whisper_vocabulary.FILES)
        require(stage.checkpoint.family == "whisper", f"{self.model} is no Whisper model. Give one, as {DEFAULT_MODEL}")
        languages = tuple(whisper_vocabulary.Vocabulary(stage.checkpoint).languages)
        asked = self.language or context.languages.asked
        if asked == AUTO and context.languages.unstated:
            asked = context.languages.known
        language = AUTO if asked == AUTO else _token(asked, languages)
        require(
            language is not None,
            f"{self.model} does not know language={asked}. Set this stage's language to one of: {', '.join(languages)}",
        )
        files = [Path(stage.checkpoint.folder, name) for name in whisper_vocabulary.FILES]
        return replace(
            stage,
            language=language,
            _languages=languages,
            _vocabulary=hash_value([hash_file(path) for path in files if path.exists()]),
            _column=LANGUAGE if context.fields is None else context.languages.column,
            _language_of_corpus=_token(context.languages.known, languages) if context.fields is None else None,
        )

    @property
    def fields(self) -> Sequence[str]:
        return (self._column,) if self._column else ()

    @property
    def outputs(self) -> Sequence[Output]:
        return [Field(name, ignores=GRID_SETTINGS) for name in (HEARD, CONFIDENCE, LANGUAGE)]

    def seconds_per_batch(self, device: str) -> float:
        return self.batch_seconds or (150.0 if device == "cpu" else 1500.0)

    def load(self, device: str) -> Any:
        from preprocess.models.recognition.recognizer import Recognizer

        return Recognizer(self.checkpoint, device, self.precision)

    def is_thread_safe(self, model: Any) -> bool:
        return bool(model.encoder.is_thread_safe)

    def prepare(self, clip: Clip) -> _Prepared:
        """A language that the corpus gives for the clip comes before the run's, and stays as it is written."""
        listed = str(clip.field(self._column) or "").strip() if self._column else ""
        fallback = self._language_of_corpus if self.language == AUTO else self.language
        token = _token(listed, self._languages) or fallback
        if token is None and base_language(listed):
            raise ClipError(
                "other_language",
                f"{clip.id} has the language {listed}, which {self.model} does not know. To hear it as one that it "
                "knows, set this stage's language.",
            )
        samples = clip.audio(self.checkpoint.sample_rate)
        cuts = quietest_cuts(samples, self.checkpoint.sample_rate, _LONGEST)
        return _Prepared([samples[start:stop] for start, stop in cuts], token, listed or fallback)

    def compute_batch(self, model: Any, batch: Sequence[_Prepared], wanted: Set[str]) -> list[dict[str, Any]]:
        tokens = [x.token for x in batch for _ in x.pieces]
        heard = iter(model.listen([piece for x in batch for piece in x.pieces], tokens))
        return [_fields([next(heard) for _ in x.pieces], x.language) for x in batch]


def _token(language: str, known: Sequence[str]) -> str | None:
    """Whisper's code for the language. Before large-v3 it has none for Cantonese, which it hears as Chinese."""
    tokens = {"yue": "zh"} if "zh" in known else {}
    tokens |= {base_language(token): token for token in known}
    return tokens.get(base_language(language))


def _fields(pieces: list[Any], language: str | None) -> dict[str, Any]:
    spoken = [x for x in pieces if x.no_speech <= max(_NO_SPEECH, x.confidence)]
    language = language or Counter(x.language for x in spoken or pieces).most_common(1)[0][0]
    text = ("" if base_language(language) in UNSPACED_LANGUAGES else " ").join(x.text for x in spoken)
    heard: str | None = text if any(map(str.isalnum, text)) else ""
    if any(x.is_loop for x in spoken):
        heard = None
    return {HEARD: heard, CONFIDENCE: round(_confidence(spoken or pieces), 3), LANGUAGE: language}


def _confidence(pieces: list[Any]) -> float:
    """The geometric mean of the tokens' probabilities."""
    return math.exp(sum(x.log_probability for x in pieces) / sum(len(x.tokens) + 1 for x in pieces))
