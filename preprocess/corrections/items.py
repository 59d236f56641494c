"""Putting pinned clips in the place of those that are listed or cut."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from preprocess.corpus.item import CORRECTED, HEARD, TEXT_ORIGIN, WORD_TIMES, Item
from preprocess.corpus.segments import is_transcript, left_out_of, segment_id
from preprocess.corrections import words
from preprocess.corrections.pins import Pin
from preprocess.corrections.row import AS_HEARD, Anchor

Span = tuple[float, float]
_ROUNDING = 0.002  # seconds
_SLIGHT = 0.25  # seconds that two segments may share, as their margins do


def span_of(item: Item) -> Span:
    """Its end is infinite if it is that of the file."""
    if item.duration is None or item.rounded:
        return item.offset, math.inf
    return item.offset, round(item.offset + item.duration, 7)


def shared(one: Span, other: Span) -> float:
    """Seconds, which are negative for spans that lie apart."""
    return min(one[1], other[1]) - max(one[0], other[0])


def without(span: Span, others: Iterable[Span]) -> Iterator[Span]:
    start, end = span
    for first, last in sorted(x for x in others if shared(span, x) > 0):
        if first > start:
            yield start, first
        start = max(start, last)
    if start < end:
        yield start, end


def is_at(item: Item, anchor: Anchor) -> bool:
    """Whether the clip is still the one that was heard."""
    start, end = span_of(item)
    if end == math.inf:
        end = anchor.end
    return anchor.may_be_on(item.channel) and anchor.lies_at(start, end)


def as_row(item: Item, recording: str) -> dict[str, Any]:
    """What a manifest would say of it, as far as that is known before any stage has run."""
    row = {name: item.fields[name] for name in (*AS_HEARD, WORD_TIMES) if name in item.fields}
    row |= {"id": item.id, "recording": recording, "offset": item.offset, "duration": item.duration}
    row |= {"speaker": item.speaker, "text": item.text or item.fields.get(HEARD)}
    return row if item.channel is None else row | {"channel": item.channel}


def pinned(pin: Pin, like: Item, near: Sequence[Item], listed: Collection[str], *, is_as_heard: bool) -> Item:
    """The pin's span and words. All else is that of the clip that it is most ``like``, and ``near`` have its times.

    ``listed`` are the fields that come with such clips, and that no later stage would make for this one.
    """
    item = replace(like, id=pin.id, fields=dict(like.fields))
    if pin.is_moved or not is_as_heard:
        item.offset, item.rounded = pin.start, False
        item.duration = round(pin.end - pin.start, 7) if pin.end < math.inf else None
    if not is_as_heard:
        item.channel = pin.origins[0].channel
    if pin.is_reshaped or not is_as_heard:
        _forget_transcripts(item)
        for name in (x for x in AS_HEARD if x in listed and x != "speaker"):
            item.set(name, pin.fields.get(name))
    if pin.text:
        heard = {name: value for name, value in item.fields.items() if name.startswith(HEARD)}
        _forget_transcripts(item)
        item.text = pin.text
        item.fields |= heard
    if WORD_TIMES in item.fields and item != like:
        _time_words(item, near)
    return item


def _forget_transcripts(item: Item) -> None:
    """Such as its phones or its normalised text, which would now be false."""
    item.text = None
    item.fields |= {name: None for name in item.fields if is_transcript(name) and name != TEXT_ORIGIN}


def _time_words(item: Item, near: Sequence[Item]) -> None:
    spoken = words.spoken_in(*span_of(item), ((x.offset, x.fields.get(WORD_TIMES)) for x in near))
    item.fields[WORD_TIMES] = words.timed(item.text or item.fields.get(HEARD) or "", spoken)


class Cut:
    """A recording's segments. Their stage ``gives`` these fields, and no segment under ``shortest`` seconds."""

    def __init__(self, recording: str, segments: list[Item], gives: Collection[str], shortest: float) -> None:
        self._recording, self._segments, self._gives, self._shortest = recording, segments, gives, shortest
        self._spans = np.array(list(map(span_of, segments))).reshape(-1, 2)

    def _near(self, start: float, end: float, anchor: Anchor) -> list[Item]:
        numbers = np.flatnonzero((self._spans[:, 0] < end) & (self._spans[:, 1] > start))
        return [self._segments[x] for x in numbers if anchor.may_be_on(self._segments[x].channel)]

    def _heard_as(self, anchor: Anchor) -> Item | None:
        return next((x for x in self._near(anchor.start, anchor.end, anchor) if is_at(x, anchor)), None)

    def most_like(self, anchor: Anchor) -> Item:
        if segment := self._heard_as(anchor):
            return segment
        span = anchor.start, anchor.end
        like = max(self._near(*span, anchor) or self._segments, key=lambda x: shared(span_of(x), span))
        if shared(span_of(like), span) > min(_SLIGHT, (anchor.end - anchor.start) / 4):
            return like
        # The cut leaves this speech out, so it says nothing of it.
        fields = {name: None if name in self._gives else value for name, value in like.fields.items()}
        speaker = anchor.fields.get("speaker") if "speaker" in self._gives else None
        return replace(like, fields=fields, speaker=speaker or like.speaker)

    def is_as_heard(self, pin: Pin) -> bool:
        return all(map(self._heard_as, pin.origins))

    def with_pins(self, pins: Collection[Pin]) -> list[tuple[Item, Pin | None]]:
        """In order. Where the cut is no longer the one that was heard, it gives way to the pins."""
        placed: list[tuple[Item, Pin | None]] = []
        taken = defaultdict[str, list[Span]](list)  # by the segment's id
        replaced = set()
        for pin in pins:
            near = self._near(pin.start, pin.end, pin.origins[0])
            like = self.most_like(pin.origins[0])
            placed.append((pinned(pin, like, near, self._gives, is_as_heard=self.is_as_heard(pin)), pin))
            for origin in pin.origins:
                if segment := self._heard_as(origin):
                    replaced.add(segment.id)
                    continue
                start, end = min(origin.start, pin.start), max(origin.end, pin.end)
                for segment in self._near(start, end, origin):
                    taken[segment.id].append((start, end))
        ids = {pin.id for pin in pins}
        for segment in (x for x in self._segments if x.id not in replaced):
            for rest in _rest_of(segment, self._recording, taken[segment.id], self._shortest):
                if rest.id in ids:  # another channel's segment begins at the same time
                    rest.id = f"{segment_id(self._recording, rest.offset)}~{len(ids) + 2}"
                ids.add(rest.id)
                placed.append((rest, None))
        return sorted(placed, key=lambda x: span_of(x[0]))


def _rest_of(segment: Item, recording: str, taken: list[Span], shortest: float) -> Iterator[Item]:
    """The parts of a segment that no pin holds, each with its own words."""
    whole = span_of(segment)
    if all(shared(whole, span) <= min(_SLIGHT, (whole[1] - whole[0]) / 4) for span in taken):
        yield segment
        return
    times = words.shifted(segment.fields.get(WORD_TIMES), segment.offset)
    texts = {name: segment.get(name) for name in ("text", HEARD) if segment.get(name)}
    if texts and not times:
        return
    for start, end in without(whole, taken):
        said = {name: words.said_between(text, times, start, end) for name, text in texts.items()}
        if end - start >= max(shortest, _SLIGHT) and all(said.values()):
            span: dict[str, Any] = {"offset": start, "duration": round(end - start, 7)}
            rest = replace(segment, id=segment_id(recording, start), fields=dict(segment.fields), **span)
            for name, text in said.items():
                rest.set(name, text)
            if times:
                _time_words(rest, [segment])
            yield rest


def left_out_beside(segments: Iterable[Item], spans: Sequence[Sequence[Any]], offset: float) -> list[Sequence[Any]]:
    """What a recording's corrected ``segments`` leave of the ``spans`` of its cut, each (start, end, reason)."""
    now = {(round(start - offset, 3), round(end - offset, 3)) for start, end in map(span_of, segments)}
    cut = {(round(start, 3), round(end, 3)) for start, end, fields, *_ in spans if not isinstance(fields, str)}
    lost = [*left_out_of(spans), *((*span, CORRECTED) for span in cut - now)]
    new = sorted(now - cut)
    parts = ((*part, reason) for start, end, reason in lost for part in without((start, end), new))
    return [x for x in sorted(parts) if x[1] - x[0] > _ROUNDING]


def new_texts_and_speakers(segments: Iterable[Item], offset: float) -> list[dict[str, Any]]:
    """The segments that have either, in seconds from their recording's ``offset``."""
    found = []
    for segment in segments:
        if segment.corrected and (new := segment.corrected.of(("text", "speaker"))):
            start, end = (round(x - offset, 3) for x in span_of(segment))
            who = {"channel": segment.channel, "speaker": segment.speaker, "has_new_speaker": "speaker" in new}
            what = {"text": new.get("text"), WORD_TIMES: segment.fields.get(WORD_TIMES) if "text" in new else None}
            found.append({"start": start, "end": end, **who, **what})
    return found
