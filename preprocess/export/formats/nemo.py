"""NeMo's manifests: JSON Lines with ``audio_filepath``, ``duration`` and ``text``."""

from collections.abc import Mapping
from typing import Any

from preprocess.export.format import IndexFiles, IndexRow, LooseAudio, Sounds
from preprocess.store.format.info import to_json_line


class Nemo(LooseAudio):
    needs_one_rate = True

    def index_files(self, sounds: Sounds) -> IndexFiles:
        for split in sounds:
            yield f"{split}_manifest.json", (to_json_line(_row(clip)) for clip in self.listed(split, sounds[split]))

    def how_to_read(self, parts: Mapping[str, int]) -> str:
        return f"Set NeMo's manifest_filepath to {self.root}/{next(iter(self.clips.splits))}_manifest.json"


def _row(clip: IndexRow) -> dict[str, Any]:
    """NeMo's datasets for synthesis need the speaker as a number, and use any key that is there, even if null."""
    fields = {name: value for name, value in clip.fields.items() if value is not None}
    fields |= {"text": fields.get("text", ""), "speaker": fields.pop("speaker_id"), "speaker_name": fields["speaker"]}
    return {"audio_filepath": clip.path} | {name: x for name, x in fields.items() if name != "audio_filepath"}


FORMAT = Nemo
