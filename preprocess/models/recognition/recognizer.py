"""Speech to text with Whisper, by greedy search in batches.

A. Radford and others, "Robust speech recognition via large-scale weak supervision", 2022.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from preprocess.dsp.types import Samples
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.encoders.whisper import WhisperEncoder
from preprocess.models.loading import inference, load_pretrained, to_device
from preprocess.models.memory import release_memory
from preprocess.models.recognition.whisper_decoder import Memory, WhisperDecoder, take_out
from preprocess.models.recognition.whisper_vocabulary import Vocabulary

_CPU_BYTES, _GPU_BYTES = 300e6, 8e9  # for the keys and values of the clips that are decoded together
_ENCODED_TOGETHER_ON_GPU = 16
_MOST_TOKENS_A_SECOND = 30  # English takes 4, and a script that is spelt in bytes over 20
_LOOP_TOKENS, _LOOP_TURNS = 32, 4  # so many tokens that say one thing so many times are a loop
_RETRY_BELOW = 0.4  # confidence
_LOOP_COMPRESSION = 2.4  # as in the paper


@dataclass
class Heard:
    language: str
    no_speech: float  # the model's probability of that
    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0  # the sum over the tokens and the end
    text: str = ""
    is_loop: bool = False
    runner_up: str | None = None  # the next likeliest language, if it was detected

    @property
    def confidence(self) -> float:
        """The geometric mean of the tokens' probabilities."""
        return 0.0 if self.is_loop else math.exp(self.log_probability / (len(self.tokens) + 1))


class Recognizer:
    def __init__(self, checkpoint: Checkpoint, device: str, precision: str) -> None:
        model = load_pretrained(checkpoint, "AutoModel", "cpu")
        self._device, self._rate, self._vocabulary = device, checkpoint.sample_rate, Vocabulary(checkpoint)
        self.encoder = WhisperEncoder(checkpoint, device, precision, encoder=model.encoder)
        self._decoder = WhisperDecoder(model.decoder.to(device), getattr(torch, precision))
        each = self._decoder.bytes_for_each_clip(checkpoint.config["max_source_positions"])
        self._together = max(int((_CPU_BYTES if device == "cpu" else _GPU_BYTES) / each), 2)
        self._barred = torch.zeros(checkpoint.config["vocab_size"], device=device)
        self._barred[self._vocabulary.suppressed] = self._barred[self._vocabulary.end + 1 :] = -math.inf
        self._barred_at_first = self._barred.clone()
        self._barred_at_first[self._vocabulary.suppressed_at_first] = -math.inf

    def listen(self, clips: Sequence[Samples], languages: Sequence[str | None]) -> list[Heard]:
        """Each clip has at most 30 s. Its language is detected if it is None."""
        heard = self._in_groups(clips, languages)
        # A wrong language gives nonsense, which the model is unsure of.
        if doubtful := [number for number, x in enumerate(heard) if x.runner_up and x.confidence < _RETRY_BELOW]:
            again = self._in_groups([clips[x] for x in doubtful], [heard[x].runner_up for x in doubtful])
            for number, second in zip(doubtful, again, strict=True):
                heard[number] = max(heard[number], second, key=lambda x: x.confidence)
        return heard

    def _in_groups(self, clips: Sequence[Samples], languages: Sequence[str | None]) -> list[Heard]:
        size = math.ceil(len(clips) / math.ceil(len(clips) / self._together))
        groups = [slice(start, start + size) for start in range(0, len(clips), size)]
        with inference():
            return [heard for group in groups for heard in self._listen(clips[group], languages[group])]

    def _listen(self, clips: Sequence[Samples], languages: Sequence[str | None]) -> list[Heard]:
        waves = to_device(clips, self._device)
        size = 1 if self._device == "cpu" else _ENCODED_TOGETHER_ON_GPU
        encoded = [x for start in range(0, len(waves), size) for x in self.encoder.encode_whole(waves[start:][:size])]
        allowed = (round(len(clip) / self._rate * _MOST_TOKENS_A_SECOND) + 16 for clip in clips)
        limits = [min(tokens, self._decoder.most_tokens) for tokens in allowed]
        release_memory()  # the encoder's, and the last group's keys and values
        memories = self._decoder.start(encoded, max(limits))
        del encoded
        heard, prompt = self._begin(memories, languages)
        for position, tokens in enumerate(prompt, 1):
            states = self._decoder.step(tokens, position, memories)
        self._search(states, len(prompt) + 1, memories, list(zip(heard, limits, strict=True)))
        for one in heard:
            one.text = self._vocabulary.text(one.tokens)
            one.is_loop |= len(one.text.encode()) > _LOOP_COMPRESSION * len(zlib.compress(one.text.encode()))
        return heard

    def _begin(self, memories: list[Memory], languages: Sequence[str | None]) -> tuple[list[Heard], Tensor]:
        """The first step tells the language and whether there is speech. The rest of the prompt is (steps, clips)."""
        words = self._vocabulary
        starts = torch.full((len(languages),), words.start, device=self._device)
        chances = self._decoder.logits(self._decoder.step(starts, 0, memories)).softmax(1).cpu()
        codes = list(words.languages)
        ranks = chances[:, list(words.languages.values())].argsort(1, descending=True).tolist()
        heard = []
        for given, ranked, no_speech in zip(languages, ranks, chances[:, words.no_speech].tolist(), strict=True):
            runner_up = None if given or len(ranked) < 2 else codes[ranked[1]]
            heard.append(Heard(given or codes[ranked[0]], no_speech, runner_up=runner_up))
        prompt = torch.tensor([[words.languages[x.language], words.transcribe, words.no_timestamps] for x in heard]).T
        return heard, (prompt if words.is_multilingual else prompt[-1:]).to(self._device)

    def _search(self, states: Tensor, first: int, memories: list[Memory], going: list[tuple[Heard, int]]) -> None:
        """``going`` has each clip that has not ended, with the position at which it must."""
        for position in range(first, self._decoder.most_tokens + 1):
            logits = self._decoder.logits(states) + (self._barred_at_first if position == first else self._barred)
            scores, tokens = (x.tolist() for x in logits.log_softmax(1).max(1))
            for row in reversed(range(len(going))):
                heard, limit = going[row]
                heard.log_probability += scores[row]
                if tokens[row] != self._vocabulary.end:
                    heard.tokens.append(tokens[row])
                    heard.is_loop = position >= limit or ends_in_loop(heard.tokens)
                if tokens[row] == self._vocabulary.end or heard.is_loop:
                    take_out(memories, row, position)
                    going[row] = going[-1]
                    going.pop()
            if not going:
                return
            last = torch.tensor([heard.tokens[-1] for heard, _ in going], device=self._device)
            states = self._decoder.step(last, position, memories)


def ends_in_loop(tokens: list[int]) -> bool:
    for period in range(1, len(tokens) // _LOOP_TURNS + 1):
        length = max(_LOOP_TURNS * period, _LOOP_TOKENS)
        if len(tokens) >= length and tokens[period - length :] == tokens[-length:-period]:
            return True
    return False
