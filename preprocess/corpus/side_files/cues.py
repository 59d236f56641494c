"""Timed text: subtitles, Audacity's labels, STM files and Whisper's segments."""

import html
import re
import statistics
from itertools import pairwise
from typing import Any, NamedTuple

from preprocess.corpus.tables.times import parse_time

SUBTITLES = {".srt": "srt", ".vtt": "vtt", ".ass": "ass", ".ssa": "ssa"}  # suffix -> its format in pysubs2
_AUDACITY = re.compile(r"(\d+[.,]\d+)\t(\d+[.,]\d+)(?:\t(.*))?")
_WHISPER_TSV = re.compile(r"(\d+)\t(\d+)\t(.*)")
_STM = re.compile(r"\S+\s+\S+\s+(\S+)\s+([\d.]+)\s+([\d.]+)(?:\s+<\w*(?:,\w*)+>|\s+<\w>)?(?:\s+(.*))?")
_VOICE, _TAG = re.compile(r"<v(?:\.[^\s>]*)? ([^>]+)>"), re.compile(r"</?[A-Za-z\d][^<>]*>")


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str
    speaker: str = ""


def is_subtitles(path: str) -> bool:
    return path.lower().endswith(tuple(SUBTITLES))


def subtitles(content: str, suffix: str) -> list[Cue]:
    """Raises ``ValueError``."""
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(content, format_=SUBTITLES[suffix], keep_html_tags=True).get_text_events()
    except (pysubs2.Pysubs2Error, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    if not events and len(content.strip().splitlines()) > 3:
        raise ValueError("no cue in it has a start and an end")
    lines, voices = [], []
    for event in events:
        # pysubs2 leaves a WebVTT file's next note or cue name after a blank line.
        text = event.plaintext.partition("\n\n")[0] if suffix == ".vtt" else event.plaintext
        voices.append(event.name or next(iter(_VOICE.findall(text)), ""))
        lines.append([line for line in map(str.strip, html.unescape(_TAG.sub("", text)).splitlines()) if line])
    spans = [(event.start / 1000, event.end / 1000) for event in events]
    return [Cue(*span, " ".join(own), voice) for span, own, voice in zip(spans, _unrolled(lines), voices, strict=True)]


def _unrolled(cues: list[list[str]]) -> list[list[str]]:
    """Automatic captions scroll: each cue starts with the last line of the one before, which is not said again."""
    carried = [bool(before and lines and lines[0] == before[-1]) for before, lines in pairwise(cues)]
    if 2 * sum(carried) <= len(carried) or all(len(lines) < 2 for lines in cues):
        return cues
    return [lines[1:] if is_carried else lines for lines, is_carried in zip(cues, [False, *carried], strict=True)]


def audacity_labels(content: str) -> list[Cue] | None:
    """None if it is any other text. A line that starts with a backslash gives a label's frequencies."""
    lines = [line for line in content.splitlines() if line.strip() and not line.startswith("\\")]
    matches = [match for line in lines if (match := _AUDACITY.fullmatch(line))]
    if not lines or len(matches) < len(lines):
        return None
    return [Cue(parse_time(x[1]), parse_time(x[2]), (x[3] or "").strip()) for x in matches]


def are_phones_or_words(cues: list[Cue]) -> bool:
    """Whether they align a sentence, and so are too short to be clips."""
    return (
        len(cues) > 1
        and all(" " not in x.text for x in cues)
        and statistics.median(x.end - x.start for x in cues) < 0.5
    )


def whisper_table(content: str) -> list[Cue] | None:
    """Its times are in milliseconds."""
    header, *lines = content.strip().splitlines() or [""]
    matches = [match for line in lines if (match := _WHISPER_TSV.fullmatch(line))]
    if header != "start\tend\ttext":
        return None
    return [Cue(int(x[1]) / 1000, int(x[2]) / 1000, x[3].strip()) for x in matches]


def stm_segments(content: str) -> list[Cue]:
    """NIST's lines of file, channel, speaker, start, end, labels in angle brackets if any, and text.

    Raises ``ValueError``.
    """
    cues = []
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip() and not line.startswith(";;"):
            if not (match := _STM.fullmatch(line.strip())):
                raise ValueError(f"line {number} does not start with a file, a channel, a speaker and two times")
            text = "" if (match[4] or "").lower() in ("", "ignore_time_segment_in_scoring") else match[4]
            cues.append(Cue(float(match[2]), float(match[3]), text, match[1]))
    return cues


def segments(document: Any) -> list[Cue] | None:
    """The JSON of Whisper and its relatives: a list of objects with start, end and text, perhaps under "segments"."""
    rows: Any = document.get("segments") if isinstance(document, dict) else document
    try:
        return [Cue(float(x["start"]), float(x["end"]), x["text"].strip(), str(x.get("speaker") or "")) for x in rows]
    except (TypeError, ValueError, KeyError, AttributeError):
        return None
