"""Audio alone, as RVC and Applio read it: in each split's folder, a numbered folder for each speaker."""

import posixpath
import shlex
from collections.abc import Mapping
from typing import Any

from preprocess.export.format import IndexFiles, LooseAudio, Sounds
from preprocess.export.text_lists import list_of_all


class Wavs(LooseAudio):
    audio_choices = ("wav",)
    sample_rate, rate_choices = 40000, (32000, 40000, 48000)
    has_fields = False
    needs_a_disk = True

    def file_of(self, name: str, fields: Mapping[str, Any]) -> str:
        return f"{fields['split']}/{self.speaker_numbers[fields['speaker']]}/{name}.wav"

    def index_files(self, sounds: Sounds) -> IndexFiles:
        yield list_of_all(self, sounds)

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        folders = f"Its folders are {self.named_numbers()}."
        if "train" not in parts:
            return f"It has no training clip. {folders}"
        command = ["python", "core.py", "preprocess", "--model-name", posixpath.basename(self.root)]
        command += ["--dataset-path", f"{self.root}/train", "--sample-rate", str(self.clips.rate)]
        return f"{folders} In Applio's folder, run:\n  {shlex.join(command)}"


FORMAT = Wavs
