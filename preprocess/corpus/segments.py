"""The clips that a recording is cut into."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from preprocess.corpus.item import Item
from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.splits import draw_split


def segments_of(recording: Item, spans: Iterable[Sequence[Any]], split: SplitSettings) -> Iterator[Item]:
    """Each span is (start, end, fields), in seconds from the recording's offset. A segment is named after its start
    in the file, in milliseconds, so one that stays where it is keeps its id whatever becomes of the others."""
    seen = Counter[str]()
    for start, end, fields in spans:
        offset = round(recording.offset + start, 7)
        clip_id = f"{recording.id}_{round(offset * 1000):08d}"
        seen[clip_id] += 1
        segment = replace(
            recording,
            id=clip_id if seen[clip_id] == 1 else f"{clip_id}~{seen[clip_id]}",
            offset=offset,
            duration=round(end - start, 7),
            rounded=False,
            text=None,
        )
        set_fields(segment, fields)
        if segment.drawn:
            segment.split = draw_split(segment, split)
        yield segment


def set_fields(item: Item, fields: Mapping[str, Any]) -> None:
    """On a copy of another item, with which it no longer shares its fields."""
    item.fields = dict(item.fields)
    for name, value in fields.items():
        item.set(name, value)
