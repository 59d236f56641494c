"""The table that Unsloth's notebooks for Orpheus and Sesame CSM load."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from preprocess.export.card import HUB_SPLITS
from preprocess.export.formats.parquet import Parquet


class Unsloth(Parquet):
    """Both take the speaker from ``source``, and CSM only as a number. With one, Orpheus should have no such column."""

    audio_choices = "flac", "wav"
    sample_rate = 24000
    max_seconds = 10.0  # CSM's notebook pads every clip to that
    needs_text = True
    has_features = has_fields = takes_channels = False

    @cached_property
    def types(self) -> dict[str, str]:
        names = ["id", "text", "speaker", *(["source"] if len(self.speaker_numbers) > 1 else [])]
        return dict.fromkeys(names, "string")

    def typed(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"text": self.text(fields), "source": str(self.speaker_numbers[fields["speaker"]])}

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        sources = f"Its column source has {self.named_numbers()}. " if len(self.speaker_numbers) > 1 else ""
        split = HUB_SPLITS[next(iter(parts))]
        call = f"load_dataset({self.root!r}, split={split!r})"
        return f"{sources}In Unsloth's notebook for Orpheus or CSM, replace the call of load_dataset with:\n  {call}"


FORMAT = Unsloth
