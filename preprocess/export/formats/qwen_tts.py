"""What Qwen3-TTS and VoxCPM are fine-tuned on: JSON Lines of audio, text and one reference clip."""

import json
import shlex
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from preprocess.corpus.item import VARIANT_OF
from preprocess.export.cells import one_line
from preprocess.export.format import IndexRow
from preprocess.export.text_lists import TextLists

_BASE_MODEL = "Qwen3-TTS-12Hz-1.7B-Base"


class QwenTts(TextLists):
    training_list = "train_raw.jsonl"
    sample_rate, rate_choices = 24000, (24000,)
    one_speaker = needs_a_disk = True

    def text(self, fields: Mapping[str, Any]) -> str:
        return one_line(fields["text"])

    def line(self, clip: IndexRow) -> str:
        """In ASCII, since Qwen3-TTS opens the list in the locale's encoding."""
        row = {"audio": clip.path, "text": self.text(clip.fields), "ref_audio": self._reference}
        return json.dumps(row | {"duration": clip.fields["duration"]})

    @cached_property
    def _reference(self) -> str | None:
        best = max(self.clips.fields_in("train"), key=_merit, default=None)
        return f"{self.root}/{self.file_of(self.clips.name_for(best['id']), best)}" if best else None

    def how_to_train(self) -> str:
        """Its script copies the base model's folder after each epoch, and so fails on a name from the hub."""
        download = ["hf", "download", f"Qwen/{_BASE_MODEL}", "--local-dir", _BASE_MODEL]
        coded, speaker = f"{self.root}/train_with_codes.jsonl", min(self.clips.speakers).lower()
        prepare = ["python", "prepare_data.py", "--input_jsonl", self.training_path, "--output_jsonl", coded]
        train = ["python", "sft_12hz.py", "--train_jsonl", coded, f"--speaker_name={speaker}"]
        train += ["--init_model_path", _BASE_MODEL, "--output_model_path", f"{self.root}/training"]
        commands = " && ".join(map(shlex.join, (download, prepare, train)))
        return (
            f"Its reference clip is {self._reference}. For VoxCPM, set train_manifest to {self.training_path}. In "
            f"Qwen3-TTS's folder finetuning, run:\n  {commands}"
        )


def _merit(clip: Mapping[str, Any]) -> tuple[bool, float, bool, float, float]:
    """The voice is taken from the reference, so it should be a clean, unaltered statement of 4 to 12 s."""
    too_short_or_long = max(4 - clip["duration"], clip["duration"] - 12, 0)
    is_statement = clip["text"].rstrip("\"'”」 ").endswith((".", "。"))
    return VARIANT_OF not in clip, -too_short_or_long, is_statement, clip.get("dnsmos") or 0.0, clip["duration"]


FORMAT = QwenTts
