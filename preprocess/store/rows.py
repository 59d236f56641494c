"""The rows of ``manifest.jsonl`` and ``rejected.jsonl``."""

from typing import Any

from preprocess.corpus.item import Item
from preprocess.store import packs

ROW_FIELDS = (
    *("id", "source", "offset", "duration", "channel", "speaker", "speaker_id", "text", "split"),
    *("num_samples", "num_frames", "file_stem"),
)
RESERVED_NAMES = (*ROW_FIELDS, packs.FOLDER)  # that no feature may have
# Clips that are left out for their length or on request. They do not count towards ``max_failed``.
FILTERED = frozenset({"excluded", "too_short", "too_long"})
# Faults that may pass, so every run tries the clip again.
PASSING = frozenset(
    {"missing_file", "io_error", "worker_crashed", "timeout", "out_of_memory", "stage_error", "non_finite"}
)


def manifest_row(item: Item, stem: str, facts: dict[str, Any], frames: int, speaker_id: int) -> dict[str, Any]:
    row = {
        "id": item.id,
        "source": item.source,
        "offset": facts["offset"],
        "duration": facts["duration"],
        "speaker": item.speaker,
        "speaker_id": speaker_id,
        "text": item.text,
        "split": item.split,
        "num_samples": facts["num_samples"],
        "num_frames": frames,
    }
    if item.channel is not None:
        row["channel"] = item.channel
    if stem != item.id:
        row["file_stem"] = stem
    for name, value in item.fields.items():
        row[f"corpus_{name}" if name in ROW_FIELDS else name] = value
    return row


def rejected_row(item: Item, stage: str, reason: str, message: str) -> dict[str, Any]:
    return {"id": item.id, "source": item.source, "stage": stage, "reason": reason, "message": message}
