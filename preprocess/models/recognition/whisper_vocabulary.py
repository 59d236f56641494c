"""Whisper's tokens. Reading them loads no model."""

import re
from pathlib import Path

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint
from preprocess.util.hashing import hash_file, hash_value

TOKENIZER = "tokenizer.json"
FILES = TOKENIZER, "generation_config.json"
_LEAST_MULTILINGUAL_TOKENS = 51865
_USUAL_CODES = {"jw": "jv"}  # Whisper's own code for Javanese


def files_digest(checkpoint: Checkpoint) -> str:
    paths = [Path(checkpoint.folder, name) for name in FILES]
    return hash_value([hash_file(path) for path in paths if path.exists()])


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
        self.is_multilingual = checkpoint.config["vocab_size"] >= _LEAST_MULTILINGUAL_TOKENS
        pattern = r"<\|[a-z]{2,3}\|>" if self.is_multilingual else r"<\|en\|>"
        self.languages = {self.language_of(name): x for name, x in special.items() if re.fullmatch(pattern, name)}

    def language_of(self, token: str) -> str:
        code = token.strip("<|>")
        return _USUAL_CODES.get(code, code)

    def opening(self, language: str) -> list[int]:
        task = [self.languages[language], self.transcribe] if self.is_multilingual else []
        return [self.start, *task, self.no_timestamps]

    def text(self, tokens: list[int]) -> str:
        return " ".join(self._tokenizer.decode(tokens).split())

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def letters_before(self, tokens: list[int]) -> list[int]:
        """For each token, how many letters and digits those before it spell."""
        starts = self._tokenizer.decode_batch([tokens[:count] for count in range(len(tokens))])
        return [sum(map(str.isalnum, text)) for text in starts]
