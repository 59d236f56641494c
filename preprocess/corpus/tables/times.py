"""A listing's starts and ends, from whatever unit they are in to seconds."""

import math
import re
import statistics
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from preprocess.audio.file import AudioFile
from preprocess.corpus.files.path import Path
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.errors import ClipError, CorpusError

_SAMPLE, _MOST_FILES = 64, 4
_USUAL_SECONDS = 60  # spans up to this need no look at the audio, since no clip is so few milliseconds long
_LEAST_SECONDS = 0.3  # a unit that makes the typical clip shorter than this is not the listing's


def parse_time(text: str, decimal_comma: bool = True) -> float:
    """A number, or [hh:]mm:ss. Where commas also separate cells, "1,234" could be either number and is refused."""
    text = text.strip()
    if "," in text and "." not in text:
        may_be_thousands = re.fullmatch(r"[1-9]\d{0,2},\d{3}", text)
        if decimal_comma or not may_be_thousands:
            text = text.replace(",", ".")
    parts = text.split(":")
    if len(parts) > 3 or "_" in text or text.startswith("-"):
        raise ValueError(text)
    return sum(float(part) * 60.0**i for i, part in enumerate(reversed(parts)))


def in_seconds(items: Iterator[Item], listing: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    """``items`` are located, and their times are still as listed."""
    sample = list(islice(items, _SAMPLE))
    items = chain(sample, items)
    listed = reading.listed
    if listed.roles is None or listed.roles.isdisjoint({"offset", "end"}):
        return items
    reading.used.add("time_unit")
    unit = settings.time_unit or listed.time_unit or _unit_by_evidence(sample, listing, reading)
    reading.note(f"times {unit}", f"Times are in {unit}.")
    return items if unit == "seconds" else _converted(items, unit)


def _converted(items: Iterator[Item], unit: str) -> Iterator[Item]:
    rate_of = lru_cache(maxsize=4096)(_sample_rate)
    for item in items:
        if not item.problem:
            try:
                per_second = rate_of(item.source) if unit == "samples" else 1000
                item.offset /= per_second
                item.duration = item.duration and item.duration / per_second
            except ClipError as error:
                item.problem = error.problem
        yield item


def _sample_rate(source: str) -> int:
    with AudioFile(source) as file:
        return int(file.sample_rate)


def _unit_by_evidence(sample: list[Item], listing: Path, reading: Reading) -> str:
    """The unit in which the spans agree with their stated durations, or else lie within their files."""
    spans = [(x.source, x.offset + x.duration, x.duration) for x in sample if x.duration and not x.problem]
    typical = statistics.median(length for *_, length in spans) if spans else 0.0
    files = _rates_and_lengths(list(dict.fromkeys(source for source, *_ in spans))) if typical > _USUAL_SECONDS else {}
    if not files:
        return "seconds"
    rate = next(iter(files.values()))[0]
    units = {"seconds": 1, "milliseconds": 1000, "samples": rate}
    for unit, per_second in units.items():
        if math.isclose(reading.listed.per_second or 0, per_second, rel_tol=0.05) and unit != "seconds":
            return unit
    fitting = []
    for unit, per_second in units.items():
        within = [end / per_second <= files[source][1] + 0.5 for source, end, _ in spans if source in files]
        if 2 * sum(within) > len(within) and typical / per_second >= _LEAST_SECONDS:
            fitting.append(unit)
    if not fitting or fitting[0] == "seconds":
        return "seconds"
    if len(fitting) > 1:
        lines = [f"The times in {listing} are not seconds, and could be in either of two units. Add one setting."]
        for unit in fitting:
            lines.append(f"With corpus.time_unit={unit}:")
            for source, end, length in spans[:2]:
                lines.append(f"  {source} from {(end - length) / units[unit]:.2f} s to {end / units[unit]:.2f} s")
        raise CorpusError("\n".join(lines))
    return fitting[0]


def _rates_and_lengths(sources: list[str]) -> dict[str, tuple[int, float]]:
    """Of the first few that can be opened. Lengths are in seconds."""
    found = {}
    for source in sources:
        try:
            with AudioFile(source) as file:
                found[source] = file.sample_rate, (file.stated_length or file.length()) / file.sample_rate
        except ClipError:
            continue
        if len(found) == _MOST_FILES:
            break
    return found
