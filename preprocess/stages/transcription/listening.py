"""What ``Transcribe`` and ``Transcript`` share: the words that Whisper hears in a clip."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from preprocess.audio.resample import resampled_pieces
from preprocess.corpus.item import HEARD, HEARD_CONFIDENCE, LANGUAGE
from preprocess.curation import speech
from preprocess.curation.cutting import covered
from preprocess.curation.words.hearing import Hearing, Window, hear
from preprocess.curation.words.scripts import in_one_script
from preprocess.curation.words.word import confidence_of, text_of
from preprocess.dsp.segments import quietest_cuts
from preprocess.errors import ClipError
from preprocess.models.recognition import gpu, whisper_vocabulary
from preprocess.stages.api import GRID_SETTINGS, Clip, Context, Field, Output, require, setting
from preprocess.stages.api.languages import AUTO
from preprocess.stages.encoders.model import ModelStage
from preprocess.text import extra
from preprocess.text.language import base_language
from preprocess.util.cores import cores_for_models
from preprocess.util.extras import require_extra

DEFAULT_MODEL = "openai/whisper-small"
LONGEST = 30.0  # seconds that Whisper hears at once
_SPEECH, _NO_VOICE = 0.5, 0.15  # probabilities by Silero VAD
_LONGEST_MADE_UP = 30  # characters; a longer text may be of singing, which is no voice to Silero
_LONGEST_PROMPT = 223  # tokens, which leaves half of the model's room for the text


class _Prepared(NamedTuple):
    windows: list[Window]
    language: str | None  # as the manifest is to have it
    has_no_voice: bool


@dataclass(frozen=True, kw_only=True)
class Listening(ModelStage):
    """``heard`` is empty where the model hears no speech, and None where it goes round in a loop."""

    progress_label: ClassVar[str] = "transcribing"
    _is_tried_first: ClassVar[bool] = True

    model: str = DEFAULT_MODEL
    precision: Literal["auto", "int8", "float32", "bfloat16", "float16"] = "auto"  # type: ignore[assignment]
    language: str | None = None  # by default the run's
    prompt: str | None = None
    retries: int = 2
    _languages: tuple[str, ...] = ()
    _vocabulary: str = setting("")
    _column: str | None = None
    _language_of_corpus: str | None = None  # for new audio, where each clip of the corpus stated it

    def resolve(self, context: Context) -> Self:
        extra.require_spoken_form()
        stage = self.located(*whisper_vocabulary.FILES)
        require(stage.checkpoint.family == "whisper", f"{self.model} is no Whisper model. Give one, as {DEFAULT_MODEL}")
        require(self.retries >= 0, f"retries={self.retries} must be 0 or more")
        speech.model_file()
        require_extra("curate", "ctranslate2")
        vocabulary = whisper_vocabulary.Vocabulary(stage.checkpoint)
        length = len(vocabulary.tokens(f" {self.prompt or ''}"))
        require(length <= _LONGEST_PROMPT, f"prompt has {length} tokens. Shorten it to {_LONGEST_PROMPT}")
        languages = tuple(vocabulary.languages)
        asked = self.language or context.languages.asked
        if asked == AUTO and context.languages.unstated:
            asked = context.languages.known
        language = AUTO if asked == AUTO else _token(asked, languages)
        require(
            language is not None,
            f"{self.model} does not know language={asked}. Set this stage's language to one of: {', '.join(languages)}",
        )
        return replace(
            stage,
            language=language,
            _languages=languages,
            _vocabulary=whisper_vocabulary.files_digest(stage.checkpoint),
            _column=LANGUAGE if context.fields is None else context.languages.column,
            _language_of_corpus=_token(context.languages.known, languages) if context.fields is None else None,
        )

    @property
    def fields(self) -> Sequence[str]:
        return (self._column,) if self._column else ()

    @property
    def outputs(self) -> Sequence[Output]:
        return [Field(name, ignores=GRID_SETTINGS) for name in (HEARD, HEARD_CONFIDENCE, LANGUAGE)]

    def seconds_per_batch(self, device: str) -> float:
        return self.batch_seconds or (360.0 if device == "cpu" else 1500.0)

    def load(self, device: str) -> Any:
        device = gpu.usable_device(device)  # before CTranslate2 is imported
        from preprocess.models.recognition.recognizer import Recognizer

        return Recognizer(self.checkpoint, device, self.precision, cores_for_models())

    def is_thread_safe(self, model: Any) -> bool:
        return True

    def language_of(self, clip: Clip) -> tuple[str | None, str | None]:
        """Whisper's code, and the language as the manifest is to have it. Both are None if it is to be detected.

        A language that the corpus gives for the clip comes before the run's, and stays as it is written.
        """
        listed = str(clip.field(self._column) or "").strip() if self._column else ""
        fallback = self._language_of_corpus if self.language == AUTO else self.language
        token = _token(listed, self._languages) or fallback
        if token is None and base_language(listed):
            raise ClipError(
                "other_language",
                f"{clip.id} has the language {listed}, which {self.model} does not know. To hear it as one that it "
                "knows, set this stage's language.",
            )
        return token, listed or fallback

    def hear(self, model: Any, windows: Sequence[Window]) -> list[Hearing]:
        """In groups. More are under way than the model has workers, so that none is left to finish alone."""
        count = max(math.ceil(len(windows) / model.together), min(model.workers, len(windows)))
        edges = [len(windows) * number // count for number in range(count + 1)]
        hear_group = partial(hear, partial(model.listen, prompt=self.prompt or ""), tries=self.retries)
        with ThreadPool(min(count, 4 * model.workers)) as pool:  # its threads are daemons, which Ctrl-C does not await
            groups = pool.map(hear_group, [windows[start:stop] for start, stop in pairwise(edges)], chunksize=1)
        return [hearing for group in groups for hearing in group]

    def prepare(self, clip: Clip) -> _Prepared:
        token, language = self.language_of(clip)
        samples = clip.audio(speech.RATE)
        padded = np.pad(samples, (0, -len(samples) % speech.HOP))
        probability, level = speech.listen(resampled_pieces([(padded, speech.RATE)], speech.RATE, speech.PIECE))
        sounding = covered(speech.phrases(speech.is_speech(probability, _SPEECH), level), len(level))
        windows = []
        for start, stop in quietest_cuts(samples, speech.RATE, LONGEST):
            own = sounding[start // speech.HOP : math.ceil(stop / speech.HOP)]
            windows.append(Window(samples[start:stop], own, token))
        return _Prepared(windows, language, bool(probability.max() < _NO_VOICE))

    def compute_batch(self, model: Any, batch: Sequence[Any], wanted: Set[str]) -> list[dict[str, Any]]:
        hearings = iter(self.hear(model, [window for clip in batch for window in clip.windows]))
        return [self._fields([next(hearings) for _ in clip.windows], clip) for clip in batch]

    def _fields(self, hearings: list[Hearing], clip: _Prepared) -> dict[str, Any]:
        words = in_one_script([word for hearing in hearings for word in hearing.words], self.prompt or "")
        # Some models, such as large-v3-turbo, never say that there is no speech, and write "you" or "Thank you."
        if clip.has_no_voice and len(text_of(words)) <= _LONGEST_MADE_UP:
            words = []
        with_words = [x for x in hearings if x.words]
        languages = Counter(x.language for x in with_words or hearings)
        return {
            HEARD: None if any(x.has_loop for x in hearings) else text_of(words),
            HEARD_CONFIDENCE: confidence_of(words),
            LANGUAGE: clip.language or languages.most_common(1)[0][0],
        }


def _token(language: str, known: Sequence[str]) -> str | None:
    """Whisper's code for the language. Before large-v3 it has none for Cantonese, which it hears as Chinese."""
    tokens = {"yue": "zh"} if "zh" in known else {}
    tokens |= {base_language(token): token for token in known}
    return tokens.get(base_language(language))
