"""NeMo's layouts for FastPitch (TTSDataset) and for SSL voice conversion (FastPitchSSLDataset).

Those readers derive a clip's id from the folder that all of a manifest's audio shares. With all audio in one flat
folder, the id is the file's stem for every manifest.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from preprocess.corpus.item import SPLITS
from preprocess.store.directory import Directory
from preprocess.store.format.info import to_json_line
from preprocess.store.format.output import Output, Placement
from preprocess.store.format.rows import seconds_of
from preprocess.store.layouts.native import Layout, plain_placement
from preprocess.store.ownership.owner import Publisher
from preprocess.store.statistics import Figures, measure, nonzero, speaker_groups

_NAMES = {
    "fastpitch": {
        "mel": "log_mel/",
        "pitch": "pitch/",
        "voiced": "voiced_mask/",
        "voiced_probability": "p_voiced/",
        "energy": "energy/",
    },
    "ssl": {
        "mel": "mel_spec_",
        "pitch": "pitch_contour_",
        "content": "{kind}_content_embedding_",
        "content_durations": "duration_embedding_",
        "speaker_embedding": "speaker_embedding_",
    },
}
_NEMO_DEFAULT = {"pitch_mean": 212.0, "pitch_std": 70.0}  # for a corpus with no pitch at all


@dataclass(frozen=True, kw_only=True)
class Nemo(Layout):
    name: ClassVar[str] = "nemo"
    flat: ClassVar[bool] = True
    has_index: ClassVar[bool] = True
    task: Literal["fastpitch", "ssl"] = "fastpitch"

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        if not (prefix := _NAMES[self.task].get(output.name)):
            return plain_placement(output, output.name, "pt")
        prefix = prefix.format(kind=settings.get("kind", "embedding"))
        return Placement(f"sup_data/{prefix}{{}}.pt", "pt", "float32", leading_axis=prefix == "log_mel/")

    def check(self, features: Mapping[str, Placement]) -> None:
        super().check(features)
        if "audio" not in features:
            raise ValueError("NeMo's readers open each clip's audio, so the recipe must keep its audio stage")

    def needs_text(self, features: Mapping[str, Placement]) -> bool:
        return self.task == "fastpitch"

    def write_index(self, data: Directory, out: Publisher) -> None:
        for split in SPLITS:
            with out.open(f"{split}_manifest.json") as file:
                file.writelines(to_json_line(_entry(data, row)) for row in data.rows() if row["split"] == split)
        if "pitch" not in data.features:
            return
        found = measure(data, speaker_groups(data), "pitch", nonzero)
        default = _pitch_figures(found.pop(None)) or _NEMO_DEFAULT
        speakers = {}
        for speaker, figures in found.items():
            own = _pitch_figures(figures)
            if not own:
                out.warnings.append(f"Speaker {speaker} has no usable pitch, and gets {default}.")
            validity = {"valid": bool(own)} if self.task == "ssl" else {}
            speakers[str(data.speakers[str(speaker)])] = (own or default) | validity
        if self.task == "ssl":  # its reader takes every key for a number
            out.json("sup_data/speaker_pitch_stats.json", speakers)
        else:
            out.json("pitch_stats.json", {"default": default, **speakers})
            out.hints.append("In NeMo, set pitch_mean={pitch_mean:.2f} pitch_std={pitch_std:.2f}.".format(**default))


def _entry(data: Directory, row: dict[str, Any]) -> dict[str, Any]:
    return {
        "audio_filepath": str(data.root / data.path(row, "audio")),
        "duration": seconds_of(row),
        "text": row["text"] or "",
        "speaker": row["speaker_id"],
        **{name: row[name] for name in ("normalized_text", "dataset_id") if name in row},
    }


def _pitch_figures(figures: Figures) -> dict[str, float] | None:
    """NeMo's deviation divides by n - 1."""
    if not figures or figures["count"] < 2 or figures["std"] == 0:
        return None
    deviation = figures["std"] * math.sqrt(figures["count"] / (figures["count"] - 1))
    return {"pitch_mean": figures["mean"], "pitch_std": deviation}
