"""The dataset card, README.md, by which Hugging Face's hub and ``datasets`` find the splits."""

from typing import Any

import yaml

from preprocess._version import __version__
from preprocess.corpus.item import BY_MODEL, TEXT_ORIGIN
from preprocess.export.clips import ExportedClips
from preprocess.export.private import without_folders
from preprocess.store.format.rows import seconds_of

HUB_SPLITS = {"train": "train", "valid": "validation", "test": "test"}


def dataset_card(clips: ExportedClips, suffix: str, features: list[dict[str, Any]] | None = None) -> bytes:
    """``features`` are the columns' types, for files that do not state them."""
    info = clips.data.info
    files = [{"split": HUB_SPLITS[split], "path": f"data/{split}-*{suffix}"} for split in clips.splits]
    header: dict[str, Any] = {"configs": [{"config_name": "default", "data_files": files}], "tags": ["audio"]}
    if features:
        header["dataset_info"] = {"features": features}
    lines = ["---", yaml.safe_dump(header, sort_keys=False).strip(), "---", "", "# Dataset card", ""]
    lines += ["| Split | Clips | Hours |", "| --- | --: | --: |"]
    by_model = 0
    for split, indices in clips.splits.items():
        seconds = 0.0
        for row in map(clips.row, indices):
            seconds += seconds_of(row)
            if row.get(TEXT_ORIGIN) == BY_MODEL:
                by_model += 1
        lines.append(f"| {HUB_SPLITS[split]} | {len(indices):,} | {seconds / 3600:,.3f} |")
    lines += ["", f"Speakers: {len(clips.speakers):,}."]
    if by_model:
        lines += ["", f"The text of {by_model:,} clips is a speech recogniser's, which their field `text_origin` says."]
    if clips.features:
        lines += ["", "| Feature | Type | Axes | Steps a second |", "| --- | --- | --- | --: |"]
        for name in clips.features:
            feature = clips.data.features[name]
            rate = f"{feature.rate:g}" if feature.rate else ""
            lines.append(f"| `{name}` | {feature.dtype} | {', '.join(feature.axes)} | {rate} |")
    recipe = {
        name: without_folders(value) for name, value in info["recipe"].items() if name not in ("corpus", "layout")
    }
    settings = yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True)
    lines += [
        "",
        "## How it was made",
        "",
        f"`preprocess-audio` {__version__} exported it from a run with the settings below. Any speakers, scores and",
        "alignments that these stages wrote are a model's. The recordings keep their own licence, which this card does",
        "not state.",
        "",
        *(f"    {line}" for line in settings.splitlines()),  # indented, since a fence could be closed by a setting
    ]
    return ("\n".join(lines) + "\n").encode()
