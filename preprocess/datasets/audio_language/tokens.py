"""From text to token ids: Hugging Face tokenizers, and templates for a prompt and an output."""

import logging
import os
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

from preprocess.errors import ClipError, SettingsError

log = logging.getLogger(__name__)
MOST_TOKENS = 512  # of a text, where no length is given at which to cut it
Piece = int | str | tuple[str]  # a special token's id, text, or a field's name in a tuple
Run = int | list[int]  # a special token's id, or the ids of some text

DEFAULT_TEMPLATE = "<audio>{prompt}{sep}{output}<|endofchunk|>{eos}"
_MARKER = re.compile(r"(<[^<>\s]+>)")
_PROMPT, _OUTPUT = ("prompt",), ("output",)
_SPECIAL = {"sep": "<SEP>", "eos": "<|endoftext|>", "bos": "<|startoftext|>", "pad": "<|PAD_TOKEN|>"}


def load_tokenizer(tokenizer: Any) -> Any:
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(os.path.expanduser(tokenizer), trust_remote_code=False)
    except Exception as error:  # the hub client, its HTTP library and transformers each have their own
        cause = str(error).partition("\n")[0]
        raise SettingsError(
            f"The tokenizer {tokenizer} cannot be loaded ({cause}). Check its name, or give a folder."
        ) from None


class Template:
    """Adds the special tokens that the tokenizer lacks: each ``<marker>`` in the template, and sep, eos and pad."""

    def __init__(self, template: str, tokenizer: Any, max_tokens: int | None) -> None:
        self._cuts = max_tokens is not None
        max_tokens = MOST_TOKENS if max_tokens is None else max_tokens
        try:
            parsed = list(string.Formatter().parse(template))
        except ValueError as error:
            raise SettingsError(
                f"The template {template!r} is malformed ({error}). Write a plain brace twice."
            ) from None
        fields = {field for _, field, _, _ in parsed if field is not None}
        if unknown := fields - {"prompt", "output", *_SPECIAL}:
            raise SettingsError(
                f"The template has {{{min(unknown)}}}. Its fields are prompt, output, bos, sep and eos."
            )
        lacking = [x for x in _SPECIAL if x in {*fields, "pad"} and getattr(tokenizer, f"{x}_token") is None]
        tokenizer.add_special_tokens({f"{name}_token": _SPECIAL[name] for name in lacking})
        tokenizer.add_tokens(_MARKER.findall(" ".join(text for text, *_ in parsed)), special_tokens=True)
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._pieces: list[Piece] = []
        for text, field, _, _ in parsed:
            self._pieces += [
                tokenizer.convert_tokens_to_ids(x) if n % 2 else x for n, x in enumerate(_MARKER.split(text)) if x
            ]
            if field is not None:
                self._pieces.append(getattr(tokenizer, f"{field}_token_id") if field in _SPECIAL else (field,))
        markers = len([piece for piece in self._pieces if isinstance(piece, int)])
        if max_tokens <= markers:
            raise SettingsError(f"max_tokens={max_tokens} leaves no room beside the template's {markers} markers.")
        self._room = max_tokens - markers

    def encode(self, prompt: str, output: str, item: str) -> list[int]:
        """Text that spells a special token stays text. ``item`` is named in messages.

        Too long a result is refused, unless ``max_tokens`` was given. It then loses text from its end, and no marker.
        If that would leave nothing of the output, the prompt loses its end first.
        """
        values = {"prompt": prompt.strip().lower(), "output": output.strip().lower()}
        runs = self._runs(self._pieces, values)
        if _text_length(runs) > self._room and not self._cuts:
            raise ClipError(
                "too_long",
                f"The text of {item} has more than {self._max_tokens} tokens. Give the max_tokens at which texts may "
                "be cut, or leave such items out with on_error='skip'.",
            )
        if _text_length(runs) > self._room and self._crowds_out_output(values):
            runs = self._with_shorter_prompt(values)
            log.warning(
                "The prompt of %s leaves no room for its output in max_tokens=%d, so its end is cut off. Raise "
                "max_tokens, or exclude the item.",
                item,
                self._max_tokens,
            )
        ids, room = [], self._room
        for run in runs:
            if isinstance(run, int):
                ids.append(run)
            else:
                kept = run[:room]
                ids += kept
                room -= len(kept)
        return ids

    def _runs(self, pieces: Sequence[Piece], values: Mapping[str, str]) -> list[Run]:
        """Neighbouring texts are tokenised as one, since a token may span the join."""
        joined: list[int | str] = []
        for piece in pieces:
            piece = values[piece[0]] if isinstance(piece, tuple) else piece
            if isinstance(piece, str) and joined and isinstance(joined[-1], str):
                piece = str(joined.pop()) + piece
            joined.append(piece)
        return [x if isinstance(x, int) else self._tokens(x) for x in joined]

    def _tokens(self, text: str) -> list[int]:
        tokens = self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(tokens["input_ids"])

    def _crowds_out_output(self, values: Mapping[str, str]) -> bool:
        if not values["output"] or _OUTPUT not in self._pieces:
            return False
        before = self._pieces[: self._pieces.index(_OUTPUT)]
        return _PROMPT in before and _text_length(self._runs(before, values)) >= self._room

    def _with_shorter_prompt(self, values: Mapping[str, str]) -> list[Run]:
        """The output may have half of the room that the template's own words leave, and the prompt has the rest."""
        runs = [self._runs([piece], values)[0] for piece in self._pieces]
        own_words = [run for piece, run in zip(self._pieces, runs, strict=True) if isinstance(piece, str)]
        room = max(self._room - _text_length(own_words), 0)
        output = self._tokens(values["output"])[: (room + 1) // 2]
        prompt = self._tokens(values["prompt"])[: (room - len(output)) // self._pieces.count(_PROMPT)]
        shorter: dict[Piece, Run] = {_PROMPT: prompt, _OUTPUT: output}
        return [shorter.get(piece, run) for piece, run in zip(self._pieces, runs, strict=True)]


def _text_length(runs: Sequence[Run]) -> int:
    return sum(len(run) for run in runs if isinstance(run, list))
