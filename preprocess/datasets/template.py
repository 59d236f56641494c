"""From a prompt and an output to token ids."""

import re
import string
from typing import Any

from preprocess.errors import SettingsError

DEFAULT_TEMPLATE = "<audio>{prompt}{sep}{output}<|endofchunk|>{eos}"
_MARKER = re.compile(r"(<[^<>\s]+>)")
_SPECIAL = {"sep": "<SEP>", "eos": "<|endoftext|>", "bos": "<|startoftext|>", "pad": "<|PAD_TOKEN|>"}


class Template:
    """Adds the special tokens that the tokenizer lacks: each ``<marker>`` in the template, and sep, eos and pad."""

    def __init__(self, template: str, tokenizer: Any, max_tokens: int) -> None:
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
        # Each piece is a special token's id, text, or a field's name in a tuple.
        self._pieces: list[int | str | tuple[str]] = []
        for text, field, _, _ in parsed:
            self._pieces += [
                tokenizer.convert_tokens_to_ids(x) if n % 2 else x for n, x in enumerate(_MARKER.split(text)) if x
            ]
            if field is not None:
                self._pieces.append(getattr(tokenizer, f"{field}_token_id") if field in _SPECIAL else (field,))
        if max_tokens <= (markers := sum(isinstance(x, int) for x in self._pieces)):
            raise SettingsError(f"max_tokens={max_tokens} leaves no room beside the template's {markers} markers.")

    def encode(self, prompt: str, output: str) -> list[int]:
        """Text that spells a special token stays text. Too long a result loses text from its end, and no marker."""
        values = {"prompt": prompt.strip().lower(), "output": output.strip().lower()}
        runs: list[int | str] = []
        for piece in self._pieces:
            piece = values[piece[0]] if isinstance(piece, tuple) else piece
            if isinstance(piece, str) and runs and isinstance(runs[-1], str):
                piece = str(runs.pop()) + piece
            runs.append(piece)
        ids, room = [], self._max_tokens - sum(isinstance(run, int) for run in runs)
        for run in runs:
            if isinstance(run, int):
                ids.append(run)
            else:
                tokens = self._tokenizer(run, add_special_tokens=False, split_special_tokens=True, verbose=False)
                ids += (kept := tokens["input_ids"][:room])
                room -= len(kept)
        return ids
