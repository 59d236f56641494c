"""Speech to words and their times with Whisper, by greedy search in batches.

A. Radford and others, "Robust speech recognition via large-scale weak supervision", 2022.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from preprocess.dsp.types import Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.whisper import WhisperEncoder
from preprocess.models.loading import inference, load_pretrained, to_device
from preprocess.models.memory import release_memory
from preprocess.models.recognition import loops, word_times
from preprocess.models.recognition.heard import Heard, HeardWord, written_words
from preprocess.models.recognition.whisper_decoder import Memory, WhisperDecoder, take_out
from preprocess.models.recognition.whisper_vocabulary import Vocabulary

_CPU_BYTES, _GPU_BYTES = 300e6, 8e9  # for the keys and values of the clips that are decoded together
_ENCODED_TOGETHER_ON_GPU = 16
_MOST_TOKENS_A_SECOND = 80  # English takes 4, and a script that is spelt in bytes up to 60
_RETRY_BELOW = 0.4  # confidence


class _Going(NamedTuple):
    """A clip whose text has not ended."""

    heard: Heard
    seconds: float
    limit: int  # the position at which it must


class Recognizer:
    def __init__(self, checkpoint: Checkpoint, device: str, precision: str) -> None:
        model = load_pretrained(checkpoint, "AutoModel", "cpu")
        self.device = device
        self._rate = checkpoint.sample_rate
        self._vocabulary = Vocabulary(checkpoint)
        self._tokens_of = lru_cache(maxsize=50_000)(self._vocabulary.tokens)
        self.encoder = WhisperEncoder(checkpoint, device, precision, encoder=model.encoder)
        self._decoder = WhisperDecoder(model.decoder.to(device), getattr(torch, precision))
        each = self._decoder.bytes_for_each_clip(checkpoint.config["max_source_positions"])
        self._together = max(int((_CPU_BYTES if device == "cpu" else _GPU_BYTES) / each), 2)
        self._barred = torch.zeros(checkpoint.config["vocab_size"], device=device)
        self._barred[self._vocabulary.suppressed] = self._barred[self._vocabulary.end + 1 :] = -math.inf
        self._barred_at_first = self._barred.clone()
        self._barred_at_first[self._vocabulary.suppressed_at_first] = -math.inf

    def listen(self, clips: Sequence[Samples], languages: Sequence[str | None], prompt: str = "") -> list[Heard]:
        """Each clip has at most 30 s. Its language is detected if it is None. ``prompt`` stands for earlier text."""
        before = [self._vocabulary.previous, *self._vocabulary.tokens(f" {prompt}")] if prompt else []
        heard = self._in_groups(clips, languages, before)
        # A wrong language gives nonsense, which the model is unsure of.
        if doubtful := [number for number, x in enumerate(heard) if x.runner_up and x.confidence < _RETRY_BELOW]:
            again = self._in_groups([clips[x] for x in doubtful], [heard[x].runner_up for x in doubtful], before)
            for number, second in zip(doubtful, again, strict=True):
                heard[number] = max(heard[number], second, key=lambda x: x.confidence)
        return heard

    def _in_groups(self, clips: Sequence[Samples], languages: Sequence[str | None], before: list[int]) -> list[Heard]:
        size = math.ceil(len(clips) / math.ceil(len(clips) / self._together))
        groups = [slice(start, start + size) for start in range(0, len(clips), size)]
        with inference():
            return [heard for group in groups for heard in self._listen(clips[group], languages[group], before)]

    def _listen(self, clips: Sequence[Samples], languages: Sequence[str | None], before: list[int]) -> list[Heard]:
        waves = to_device(clips, self.device)
        size = 1 if self.device == "cpu" else _ENCODED_TOGETHER_ON_GPU
        encoded = [x for start in range(0, len(waves), size) for x in self.encoder.encode_whole(waves[start:][:size])]
        lengths = [len(clip) / self._rate for clip in clips]
        allowed = (len(before) + round(seconds * _MOST_TOKENS_A_SECOND) + 16 for seconds in lengths)
        limits = [min(tokens, self._decoder.most_tokens) for tokens in allowed]
        release_memory()  # the encoder's, and the last group's keys and values
        memories = self._decoder.start(encoded, max(limits))
        del encoded
        heard = self._begin(memories, languages)
        opening = torch.tensor([before + self._opening(x.language) for x in heard], device=self.device).T
        for position in range(0 if before else 1, len(opening)):  # the first step is made already
            states = self._decoder.step(opening[position], position, memories)
        self._search(states, len(opening), memories, list(map(_Going, heard, lengths, limits)))
        return heard

    def _opening(self, language: str) -> list[int]:
        words = self._vocabulary
        task = [words.languages[language], words.transcribe] if words.is_multilingual else []
        return [words.start, *task, words.no_timestamps]

    def _begin(self, memories: list[Memory], languages: Sequence[str | None]) -> list[Heard]:
        """The first step tells the language and whether there is speech."""
        words = self._vocabulary
        starts = torch.full((len(languages),), words.start, device=self.device)
        chances = self._decoder.logits(self._decoder.step(starts, 0, memories)).softmax(1).cpu()
        codes = list(words.languages)
        ranks = chances[:, list(words.languages.values())].argsort(1, descending=True).tolist()
        heard = []
        for given, ranked, no_speech in zip(languages, ranks, chances[:, words.no_speech].tolist(), strict=True):
            runner_up = None if given or len(ranked) < 2 else codes[ranked[1]]
            heard.append(Heard(given or codes[ranked[0]], no_speech, runner_up=runner_up))
        return heard

    def _search(self, states: Tensor, first: int, memories: list[Memory], going: list[_Going]) -> None:
        for position in range(first, self._decoder.most_tokens + 1):
            logits = self._decoder.logits(states) + (self._barred_at_first if position == first else self._barred)
            scores, tokens = (x.tolist() for x in logits.log_softmax(1).max(1))
            for row in reversed(range(len(going))):
                going[row].heard.scores.append(scores[row])
                if self._ends_with(tokens[row], position, going[row]):
                    self._finish(going[row], memories, row)
                    take_out(memories, row, position)
                    going[row] = going[-1]
                    going.pop()
            if not going:
                return
            last = torch.tensor([x.heard.tokens[-1] for x in going], device=self.device)
            states = self._decoder.step(last, position, memories)

    def _ends_with(self, token: int, position: int, clip: _Going) -> bool:
        heard = clip.heard
        if token == self._vocabulary.end:
            return True
        heard.tokens.append(token)
        heard.is_loop = loops.has_begun(heard.tokens, self._vocabulary.text)
        if position == self._decoder.most_tokens:
            heard.is_unfinished = True
        elif position >= clip.limit:
            heard.is_loop = True
        return heard.is_loop or heard.is_unfinished

    def _finish(self, clip: _Going, memories: list[Memory], row: int) -> None:
        heard = clip.heard
        heard.text = self._vocabulary.text(heard.tokens)
        heard.is_loop = heard.is_loop or loops.is_repetitive(heard.text)
        if heard.is_loop or heard.is_unfinished or not (words := written_words(f" {heard.text}")):
            return
        opening = self._opening(heard.language)
        room = self._decoder.most_tokens - len(opening)
        spelling = word_times.spelt(words, self._tokens_of, room)
        tokens = [token for word in spelling for token in word][:room]
        attention = self._decoder.attention(torch.tensor(opening + tokens, device=self.device), memories, row)
        steps = max(int(clip.seconds / word_times.STEP_SECONDS), 1)
        # Each position listens for the token that follows it, and the last one for the end.
        starts = word_times.starts_of_tokens(weights[:, len(opening) - 1 :, :steps] for weights in attention)
        edges = starts[np.cumsum([0, *map(len, spelling)]).clip(max=len(tokens))].tolist()
        scores = self._scores_by_word(heard, words)
        for number, text in enumerate(words):
            own = scores[number]
            heard.words.append(HeardWord(text, edges[number], edges[number + 1], sum(own), len(own)))

    def _scores_by_word(self, heard: Heard, words: list[str]) -> list[list[float]]:
        ends = np.cumsum([sum(map(str.isalnum, word)) for word in words])
        owners = np.searchsorted(ends[:-1], [*self._vocabulary.letters_before(heard.tokens), ends[-1]], "right")
        scores: list[list[float]] = [[] for _ in words]
        for owner, score in zip(owners, heard.scores, strict=True):
            scores[owner].append(score)
        return scores
