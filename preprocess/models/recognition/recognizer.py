"""Speech to words and their times with Whisper, by greedy search in CTranslate2.

A. Radford and others, "Robust speech recognition via large-scale weak supervision", 2022.
"""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from ctranslate2 import DataType, Device, StorageView

from preprocess.dsp.types import Array, Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.memory import release_memory
from preprocess.models.recognition import loops, network, word_times
from preprocess.models.recognition.heard import Heard, HeardWord, written_words
from preprocess.models.recognition.spectrogram import RATE, log_mel
from preprocess.models.recognition.whisper_vocabulary import Vocabulary

_CPU_BYTES, _GPU_BYTES = 230e6, 8e9  # for the keys and values of the clips that are decoded together, in float32
_SPARE_TOKENS = 48
_USUAL_TOKENS_A_SECOND, _MOST_TOKENS_A_SECOND = 6, 80  # English takes 4, and a script that is spelt in bytes up to 60
_RETRY_BELOW = 0.4  # confidence
# Most of detecting a language is projecting the encoder's steps, so it is tried first on every fifth of them.
_GLANCE, _SURE_AT_A_GLANCE = 5, 0.9
_LEAST_WIDTH_TO_SPELL = 768  # tiny and base lose their place among single letters, and time pairs 10 to 15 ms better


class _Encoded(NamedTuple):
    states: Array  # (1, steps, width)
    seconds: float


class Recognizer:
    """Threads may listen at once. ``workers`` of them are served at a time, each best with ``together`` clips."""

    def __init__(self, checkpoint: Checkpoint, device: str, precision: str, cores: int = 1) -> None:
        config = checkpoint.config
        self._model = network.load(checkpoint, device, precision, cores)
        self._positions = config["max_target_positions"]
        self._vocabulary = Vocabulary(checkpoint)
        self._tokens_of = lru_cache(maxsize=50_000)(self._vocabulary.tokens)
        self._least_letters = 1 if config["d_model"] >= _LEAST_WIDTH_TO_SPELL else 2
        each = 2 * 4 * config["decoder_layers"] * config["max_source_positions"] * config["d_model"]
        self.together = max(int((_CPU_BYTES if device == "cpu" else _GPU_BYTES) / each), 1)
        self.device, self.workers = device, int(self._model.num_workers)
        self._turn = threading.Semaphore(self.workers)  # a search that waits in the library holds copies of its input

    def listen(self, clips: Sequence[Samples], languages: Sequence[str | None], prompt: str = "") -> list[Heard]:
        """Each clip has at most 30 s. Its language is detected if it is None. ``prompt`` stands for earlier text."""
        before = [self._vocabulary.previous, *self._vocabulary.tokens(f" {prompt}")] if prompt else []
        encoded = [self._encode(clip) for clip in clips]
        likeliest = [[given] if given else self._detect(x) for given, x in zip(languages, encoded, strict=True)]
        firsts = self._search(encoded, [ranked[0] for ranked in likeliest], before)
        results = []
        for clip, heard, ranked in zip(encoded, firsts, likeliest, strict=True):
            # A wrong language gives nonsense, which the model is unsure of.
            if len(ranked) > 1 and heard.confidence < _RETRY_BELOW:
                (second,) = self._search([clip], ranked[1:2], before)
                heard = max(heard, second, key=lambda x: x.confidence)
            if not (heard.is_loop or heard.is_unfinished):
                heard.words = self._timed_words(heard, clip)
            results.append(heard)
        return results

    def _encode(self, clip: Samples) -> _Encoded:
        mel = log_mel(clip, self._model.n_mels)
        return _Encoded(_array(self._model.encode(StorageView.from_array(mel[None]))), len(clip) / RATE)

    def _detect(self, clip: _Encoded) -> list[str]:
        """The languages, from the likeliest."""
        if not self._vocabulary.is_multilingual:
            return ["en"]
        (ranked,) = self._model.detect_language(StorageView.from_array(clip.states[:, ::_GLANCE].copy()))
        if ranked[0][1] < _SURE_AT_A_GLANCE:
            (ranked,) = self._model.detect_language(StorageView.from_array(clip.states))
        return [self._vocabulary.language_of(token) for token, _ in ranked]

    def _search(self, clips: list[_Encoded], languages: list[str], before: list[int]) -> list[Heard]:
        """The library cannot be stopped at a loop, so only a text that is seen to be none gets all the room."""
        results = self._generate(clips, languages, before, _USUAL_TOKENS_A_SECOND)
        for number, (clip, heard) in enumerate(zip(clips, results, strict=True)):
            if heard.is_unfinished and not heard.is_loop:
                (results[number],) = self._generate([clip], [heard.language], before, _MOST_TOKENS_A_SECOND)
        return results

    def _generate(self, clips: list[_Encoded], languages: list[str], before: list[int], rate: int) -> list[Heard]:
        """A text may have ``rate`` tokens for each second of its clip."""
        openings = [before + self._vocabulary.opening(language) for language in languages]
        taken = len(openings[0])
        limits = [min(round(clip.seconds * rate) + _SPARE_TOKENS, self._positions - taken) for clip in clips]
        with self._turn:
            release_memory()  # of the encoder, and of an earlier search's logits
            results = self._model.generate(
                StorageView.from_array(np.concatenate([clip.states for clip in clips])),
                openings,
                beam_size=1,
                max_length=max(limits) + max(*limits, taken),  # it counts the opening, and allows the text only half
                suppress_tokens=[-1, *range(self._vocabulary.end + 1, self._vocabulary.no_timestamps + 1)],
                return_logits_vocab=True,
                return_no_speech_prob=True,
            )
        release_memory()  # of the keys and values
        return list(map(self._read, results, languages, limits))

    def _read(self, result: Any, language: str, limit: int) -> Heard:
        """Up to the clip's own ``limit``, so that it does not matter how long its batch went on."""
        heard = Heard(language, result.no_speech_prob, is_unfinished=True)
        end = self._vocabulary.end
        for token, logits in zip([*result.sequences_ids[0], end][:limit], result.logits[0], strict=False):
            if token > end:  # a time, which was not asked for
                continue
            heard.scores.append(_log_probability_of_best(_array(logits)))
            if token == end:
                heard.is_unfinished = False
                break
            heard.tokens.append(token)
            if loops.has_begun(heard.tokens, self._vocabulary.text):
                heard.is_loop = True
                break
        heard.text = self._vocabulary.text(heard.tokens)
        heard.is_loop = heard.is_loop or loops.is_repetitive(heard.text)
        return heard

    def _timed_words(self, heard: Heard, clip: _Encoded) -> list[HeardWord]:
        if not (words := written_words(f" {heard.text}")):
            return []
        opening = self._vocabulary.opening(heard.language)
        room = self._positions - len(opening) - 1
        spelling = word_times.spelt(words, self._tokens_of, room, self._least_letters)
        tokens = [token for word in spelling for token in word][:room]
        starts = word_times.starts_of_tokens(self._model, clip.states, clip.seconds, opening[:-1], tokens)
        edges = starts[np.cumsum([0, *map(len, spelling)]).clip(max=len(tokens))].tolist()
        scores = self._scores_by_word(heard, words)
        return [HeardWord(text, edges[n], edges[n + 1], sum(scores[n]), len(scores[n])) for n, text in enumerate(words)]

    def _scores_by_word(self, heard: Heard, words: list[str]) -> list[list[float]]:
        ends = np.cumsum([sum(map(str.isalnum, word)) for word in words])
        owners = np.searchsorted(ends[:-1], [*self._vocabulary.letters_before(heard.tokens), ends[-1]], "right")
        scores: list[list[float]] = [[] for _ in words]
        for owner, score in zip(owners, heard.scores, strict=True):
            scores[owner].append(score)
        return scores


def _array(values: StorageView) -> Array:
    return np.array(values.to_device(Device.cpu).to(DataType.float32))


def _log_probability_of_best(logits: Array) -> float:
    return -math.log(np.exp(logits - logits.max()).sum())
