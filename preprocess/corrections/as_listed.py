"""What a person needs to correct a clip, where its row in the manifest or the rejects does not say it."""

import math
from collections.abc import Iterator
from typing import Any

from preprocess.corpus.item import Item
from preprocess.corrections.items import as_row
from preprocess.store.format.info import to_json_line
from preprocess.store.journal.journal import Entry
from preprocess.util.paths import STATE_FOLDER

AS_LISTED = f"{STATE_FOLDER}/as_listed.jsonl"
LISTED_SPEAKER = "uncorrected_speaker"
_ROUNDING = 0.001  # seconds, by which a span in samples may differ from the listed one


def as_listed_lines(item: Item, entry: Entry) -> Iterator[bytes]:
    """One for a clip that is rejected, trimmed, split off or renamed, and none for most."""
    if item.variant or (item.problem and item.problem[0] != "excluded"):
        return
    facts, duration = entry.facts, item.duration
    if duration is None or item.rounded:
        measured = facts and (facts.listed_duration or facts.duration)
        duration = (entry.reject and entry.reject.seconds) or measured or duration
    line: dict[str, Any] = {}
    if entry.reject:
        line = as_row(item, "") | {"duration": duration}
        del line["recording"]
    elif facts and not math.isclose(facts.duration, duration or 0, abs_tol=_ROUNDING):
        line = {"offset": item.offset, "duration": duration}
    if item.corrected and item.corrected.listed_speaker != item.speaker:
        line[LISTED_SPEAKER] = item.corrected.listed_speaker
    if item.corrected and item.corrected.part_of:
        line["recording"] = item.corrected.part_of
    if line:
        yield to_json_line({"id": item.id} | line)
