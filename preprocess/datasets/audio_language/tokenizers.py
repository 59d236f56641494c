"""Hugging Face tokenizers, by name or as given."""

import os
from typing import Any

from preprocess.errors import SettingsError

MOST_TOKENS = 512  # of a text, where no length is given at which to cut it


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
