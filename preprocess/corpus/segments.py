"""The clips that a recording is cut into."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from preprocess.corpus.item import BY_MODEL, RECORDING_TEXT, TEXT_ORIGIN, Item
from preprocess.corpus.settings import SplitSettings
from preprocess.corpus.splits import Blocks, draw_split, drawn_by
from preprocess.corpus.tables.roles import normal

_TRANSCRIPT_WORDS = {
    *("text", "transcript", "transcription", "sentence", "translation", "lyrics", "word", "words", "tokens", "heard"),
    *("phone", "phones", "phoneme", "phonemes", "ipa", "pinyin"),
}
_LABEL_WORDS = {"id", "language", "lang", "type", "model", "source", "domain"}  # as in text_language or phone_model
_SEGMENT_SUFFIX = re.compile(r"_\d{8,}(~\d+)?\Z")


def segments_of(
    recording: Item, spans: Sequence[Sequence[Any]], split: SplitSettings, *, by_time: bool
) -> Iterator[Item]:
    """A segment's span is (start, end, fields) and then any channel, in seconds from the recording's offset. It is
    named after its start in the file, in milliseconds, so it keeps its id whatever becomes of the others.

    ``by_time`` holds out the last ones, in a corpus that has no whole recording to spare.
    """
    spans = [span for span in spans if not isinstance(span[2], str)]
    blocks = Blocks.of((span[0] for span in spans), split) if by_time else None
    seen = Counter[str]()
    labels = {name: value for name, value in recording.fields.items() if not is_transcript(name)}
    whole = recording.text or recording.get(RECORDING_TEXT)
    unlisted = {RECORDING_TEXT: whole} if whole and recording.get(TEXT_ORIGIN) != BY_MODEL else None
    for start, end, fields, *channel in spans:
        offset = round(recording.offset + start, 7)
        clip_id = segment_id(recording.id, offset)
        seen[clip_id] += 1
        segment = replace(
            recording,
            id=clip_id if seen[clip_id] == 1 else f"{clip_id}~{seen[clip_id]}",
            offset=offset,
            duration=round(end - start, 7),
            rounded=False,
            channel=channel[0] if channel else recording.channel,
            text=None,
            fields=labels,
            unlisted=unlisted,
        )
        set_fields(segment, fields)
        if blocks:
            segment.split = blocks.split_at(start)
        elif segment.drawn and drawn_by(segment, split) != drawn_by(recording, split):
            segment.split = draw_split(segment, split)
        yield segment


def segment_id(recording: str, start: float) -> str:
    return f"{recording}_{round(start * 1000):08d}"


def recording_of(segment: str) -> str:
    """The id of the clip that a segment with this id was cut from."""
    return _SEGMENT_SUFFIX.sub("", segment)


def left_out_of(spans: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """The spans that are no segments, each (start, end, reason)."""
    return [span for span in spans if isinstance(span[2], str)]


def is_transcript(column: str) -> bool:
    """Whether a column says, in any form, what is said in the whole recording. Such a one is false of a segment."""
    words = normal(column).split("_")
    return not _TRANSCRIPT_WORDS.isdisjoint(words) and words[-1] not in _LABEL_WORDS


def has_transcript(item: Item) -> bool:
    return bool(item.text) or any(value and is_transcript(name) for name, value in item.fields.items())


def set_fields(item: Item, fields: Mapping[str, Any]) -> None:
    """On a copy of another item, with which it no longer shares its fields."""
    item.fields = dict(item.fields)
    for name, value in fields.items():
        item.set(name, value)
