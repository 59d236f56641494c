"""StyleTTS 2's lists of file|IPA|speaker's number. Its text encoder and aligner know only English."""

import shlex
from collections.abc import Mapping
from typing import Any

import yaml

from preprocess.export.format import IndexFiles, IndexRow, Sounds
from preprocess.export.text_lists import TextLists
from preprocess.text import extra
from preprocess.text.front_end import pronounced_words
from preprocess.text.symbols import NOISE

_MARKS = set(';:,.!?—…"')  # those that it has a symbol for


class StyleTts2(TextLists):
    training_list = "train_list.txt"
    sample_rate = 24000
    min_seconds = 0.7  # a shorter clip makes it skip the whole batch
    max_characters = 510  # its text encoder has 512 places, and it adds one at each end
    languages = ("en",)
    needs_a_disk = True

    @classmethod
    def require_installed(cls) -> None:
        extra.require_installed()

    def text(self, fields: Mapping[str, Any]) -> str:
        """As in its own lists: American English from espeak-ng, with stress, and with spaces around the marks."""
        tokens = []
        for word in pronounced_words(fields["text"], "en", "espeak", {}):
            tokens.append("".join(phone for phone in word.pronunciations[0] if phone != NOISE))
            tokens += [mark for mark in word.punctuation if mark in _MARKS]
        return " ".join(filter(None, tokens))

    def line(self, clip: IndexRow) -> str:
        return f"{clip.name}.wav|{self.text(clip.fields)}|{self.speaker_numbers[clip.fields['speaker']]}"

    @property
    def validation_path(self) -> str:
        """Its validation skips a batch of one clip, and then divides by the number of batches."""
        return super().validation_path if len(self.clips.splits.get("valid", ())) > 1 else self.training_path

    def index_files(self, sounds: Sounds) -> IndexFiles:
        yield from super().index_files(sounds)
        paths = {"train_data": self.training_path, "val_data": self.validation_path, "root_path": f"{self.root}/wavs"}
        section = {"data_params": paths | {"OOD_data": "Data/OOD_texts.txt", "min_length": 50}}
        yield "data_params.yml", [b"\n", yaml.safe_dump(section).encode()]

    def how_to_train(self) -> str:
        """Of two sections with one name, its reader of YAML takes the later."""
        ours, joined = (shlex.quote(f"{self.root}/{name}.yml") for name in ("data_params", "config_ft"))
        command = f"cat Configs/config_ft.yml {ours} > {joined} && python train_finetune.py --config_path {joined}"
        return f"In StyleTTS 2's folder, run:\n  {command}"


FORMAT = StyleTts2
