"""The rows of ``manifest.jsonl`` and ``rejected.jsonl``."""

from collections.abc import Mapping
from typing import Any

from preprocess.corpus.item import VARIANT_OF, Item
from preprocess.store import packs
from preprocess.store.journal.journal import Facts

REPAIR_FIELDS = ("channel", "removed_offset", "applied_gain")  # how a clip's samples come of its source's
ROW_FIELDS = (
    *("id", "source", "offset", "duration", *REPAIR_FIELDS, "speaker", "speaker_id", "text", "split"),
    *("num_samples", "num_frames", "file_stem", "stretched_duration", VARIANT_OF),
)
WRITABLE_FIELDS = ("text", "speaker")  # those of ROW_FIELDS that a stage may give
RESERVED_NAMES = (*ROW_FIELDS, packs.FOLDER)  # that no feature may have
FILTERED = "filtered"  # the reason of a clip that a keep rule leaves out
NO_TEXT = "no_text"  # the reason of a clip that a trainer could not use
NO_SPEECH = "no_speech"
CROPPED_TEXT = "cropped_text"  # the reason of a clip whose transcript outlasts the audio that is kept
GUEST = "guest"  # the reason of speech that is not the main voice's
# Clips that are left out for their length, for speech or a text that is missing or does not fit, or on request.
LEFT_OUT = frozenset(
    {
        *("excluded", "too_short", "too_long", "no_segments", "accompaniment", CROPPED_TEXT, FILTERED),
        *("no_textgrid", "unaligned", "other_language", "looping", "unsure", NO_SPEECH, NO_TEXT, GUEST),
    }
)
# Faults that may pass, so every run tries the clip again.
PASSING = frozenset(
    {"missing_file", "io_error", "worker_crashed", "timeout", "out_of_memory", "stage_error", "non_finite"}
)
# The reasons that count towards ``max_failed``. A reason of a stage's own is a choice, and does not.
FAILED = PASSING | {
    *("unreadable", "truncated", "empty", "non_finite_audio", "too_loud", "opposite_phase", "silent", "no_phones"),
    *("overflow", "bad_textgrid", "bad_effect"),
    *("bad_row", "bad_text", "bad_name", "bad_span", "bad_channel", "unsupported_source", "unlisted"),
}


def manifest_row(item: Item, stem: str, facts: Facts, frames: int) -> dict[str, Any]:
    """``speaker_id`` is left for the caller to fill in."""
    row = {
        "id": item.id,
        "source": item.source,
        "offset": facts.offset,
        "duration": facts.duration,
        "speaker": item.speaker,
        "speaker_id": None,
        "text": item.text,
        "split": item.split,
        "num_samples": facts.num_samples,
        "num_frames": frames,
    }
    if item.channel is not None:
        row["channel"] = item.channel
    row.update(facts.repair or ())
    if stem != item.id:
        row["file_stem"] = stem
    if facts.stretched_duration is not None:
        row["stretched_duration"] = facts.stretched_duration
    if item.variant:
        row[VARIANT_OF] = item.variant.of
    for name, value in item.fields.items():
        row[column_name(name)] = value
    row.update(facts.variant_fields or ())
    return row


def column_name(name: str) -> str:
    """What one of the corpus's own columns is called in the manifest."""
    return f"corpus_{name}" if name in ROW_FIELDS else name


def seconds_of(row: Mapping[str, Any]) -> float:
    """How long the clip sounds. That is its span of the source, unless a stage changed its speed."""
    seconds: float = row.get("stretched_duration", row["duration"])
    return seconds


def rejected_row(item: Item, stage: str, reason: str, message: str) -> dict[str, Any]:
    row = {"id": item.id, "source": item.source, "stage": stage, "reason": reason, "message": message}
    return row if item.hides is None else row | {"clips": item.hides}


def tells_of_damage(reject: Mapping[str, Any]) -> bool:
    """Whether a container was found damaged as the corpus was read, so that it may hide other clips."""
    return reject.get("stage") == "corpus" and reject.get("reason") in ("truncated", "unreadable")
