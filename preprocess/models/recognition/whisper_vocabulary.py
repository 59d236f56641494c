"""Whisper's tokens. Reading them loads no model."""

import re
from pathlib import Path

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint, read_json

FILES = TOKENIZER, GENERATION = "tokenizer.json", "generation_config.json"
_LEAST_MULTILINGUAL_TOKENS = 51865
_USUAL_CODES = {"jw": "jv"}  # Whisper's own code for Javanese


class Vocabulary:
    def __init__(self, checkpoint: Checkpoint) -> None:
        from tokenizers import Tokenizer

        try:
            self._tokenizer = Tokenizer.from_file(str(Path(checkpoint.folder, TOKENIZER)))
        except Exception as error:  # the library raises nothing narrower
            raise SettingsError(
                f"The model {checkpoint.name} has no usable {TOKENIZER} ({error}). Save its tokenizer in the model's "
                "folder with save_pretrained, or download that file again."
            ) from None
        special = {x.content: number for number, x in self._tokenizer.get_added_tokens_decoder().items()}
        self.start, self.end = special["<|startoftranscript|>"], special["<|endoftext|>"]
        self.transcribe, self.no_timestamps = special["<|transcribe|>"], special["<|notimestamps|>"]
        self.previous = special["<|startofprev|>"]
        self.no_speech = self.no_timestamps - 1  # its name differs between models
        self.is_multilingual = checkpoint.config["vocab_size"] >= _LEAST_MULTILINGUAL_TOKENS
        codes = {match[1]: x for name, x in special.items() if (match := re.fullmatch(r"<\|([a-z]{2,3})\|>", name))}
        self.languages = {
            _USUAL_CODES.get(code, code): x for code, x in codes.items() if self.is_multilingual or code == "en"
        }
        generation = Path(checkpoint.folder, GENERATION)
        settings = checkpoint.config | (read_json(generation) if generation.exists() else {})
        self.suppressed: list[int] = settings.get("suppress_tokens") or []  # symbols that are not speech
        self.suppressed_at_first: list[int] = settings.get("begin_suppress_tokens") or []

    def text(self, tokens: list[int]) -> str:
        return " ".join(self._tokenizer.decode(tokens).split())

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def letters_before(self, tokens: list[int]) -> list[int]:
        """For each token, how many letters and digits those before it spell."""
        starts = self._tokenizer.decode_batch([tokens[:count] for count in range(len(tokens))])
        return [sum(map(str.isalnum, text)) for text in starts]
