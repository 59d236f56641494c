"""Timed text: subtitles, Audacity's labels, STM files and Whisper's segments."""

import html
import re
import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from preprocess.corpus.tables.times import parse_time

SUBTITLES = {".srt": "srt", ".vtt": "vtt", ".ass": "ass", ".ssa": "ssa"}  # suffix -> its format in pysubs2
_AUDACITY = re.compile(r"(\d+[.,]\d+)\t(\d+[.,]\d+)(?:\t(.*))?")
_WHISPER_TSV = re.compile(r"(\d+)\t(\d+)\t(.*)")
_STM = re.compile(r"\S+\s+\S+\s+(\S+)\s+([\d.]+)\s+([\d.]+)(?:\s+<\w*(?:,\w*)+>|\s+<\w>)?(?:\s+(.*))?")
_STAMP = r"(\d+(?::\d\d?){1,2}(?:[.,]\d+)?)"
_TIMING = re.compile(rf"^[ \t\ufeff]*{_STAMP}[ \t]*-+>[ \t]*{_STAMP}.*$", re.MULTILINE)
_NEXT_NUMBER = re.compile(r"\n[ \t\ufeff]*\d+[ \t]*\n$")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)? ([^>]+)>")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[A-Za-z\d][^<>]*>|\{[^{}]*\}")  # ruby, HTML and word times, and ASS's tags
_UNSEEN = re.compile("[\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_NOT_DIALOGUE = re.compile(r"(?i)sign|typeset|song|lyric|credit|romaji|(?<![a-z])(op|ed|ts|titles?)(?![a-z])")
_PLACED = re.compile(r"\\(pos|move)\(")
_SPEAKER_FIRST = re.compile(r"([^\W\d_][\w .'-]{0,40}): ")
_FLICKER = 0.05  # seconds between two showings of one cue
_MOSTLY = 0.9  # of the cues


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str
    speaker: str = ""


def is_subtitles(path: str) -> bool:
    return path.lower().endswith(tuple(SUBTITLES))


def subtitles(content: str, suffix: str) -> list[Cue]:
    """The text is plain, and is there once however often it is shown. Raises ``ValueError``."""
    is_styled = SUBTITLES[suffix] in ("ass", "ssa")
    shown = _styled_events(content, SUBTITLES[suffix]) if is_styled else list(_blocks(content, suffix == ".vtt"))
    if not shown and len(content.strip().splitlines()) > 3:
        raise ValueError("no cue in it has a start and an end")
    merged = _without_repeats(shown)
    lines = _unrolled([cue.text.splitlines() for cue in merged])
    return _with_names([cue._replace(text=" ".join(own)) for cue, own in zip(merged, lines, strict=True)])


def _blocks(content: str, is_webvtt: bool) -> Iterator[Cue]:
    """With their markup. pysubs2 takes any line with two times for a cue's, and drops a last line of digits."""
    content = re.sub(r"\r\n?", "\n", content)
    for timing, following in pairwise([*_TIMING.finditer(content), None]):
        assert timing is not None
        body = content[timing.end() : following.start() if following else None]
        if is_webvtt and "\n\n" in body:  # a note, or the next cue's name, may follow
            body = body.partition("\n\n")[0]
        elif following:
            body = _NEXT_NUMBER.sub("", body)
        voice = _VOICE.search(body)
        yield Cue(_seconds(timing[1]), _seconds(timing[2]), body, voice[1].strip() if voice else "")


def _seconds(stamp: str) -> float:
    parts = reversed(stamp.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**place for place, part in enumerate(parts)), 3)


def _styled_events(content: str, form: str) -> list[Cue]:
    """With their markup. Signs and songs are known by their styles, and by being placed where most lines are not."""
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(content, format_=form).get_text_events()
    except (pysubs2.Pysubs2Error, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    events = [x for x in events if not _NOT_DIALOGUE.search(x.style)] or events
    unplaced = [x for x in events if not _PLACED.search(x.text)]
    if 2 * len(unplaced) > len(events):
        events = unplaced
    return [Cue(x.start / 1000, x.end / 1000, x.text, x.name) for x in sorted(events, key=lambda x: x.start)]


def _plain(marked: str) -> str:
    text = re.sub(r"\\[Nn]", "\n", _MARKUP.sub("", marked)).replace("\\h", " ")
    lines = (" ".join(line.split()) for line in _UNSEEN.sub("", html.unescape(text)).splitlines())
    return "\n".join(filter(None, lines))


def _without_repeats(shown: list[Cue]) -> list[Cue]:
    """Plain cues. A text is shown again for each word that is highlighted in it, and for each layer of an effect."""
    cues: list[Cue] = []
    marked = ""
    for cue in shown:
        text = _plain(cue.text)
        before = cues[-1] if cues and text and (cues[-1].text, cues[-1].speaker) == (text, cue.speaker) else None
        slack = 0.0 if cue.text.strip() == marked else _FLICKER  # a text that is said twice is styled alike
        if before and before.start <= cue.start < before.end + slack:
            cues[-1] = before._replace(end=max(before.end, cue.end))
        else:
            cues.append(cue._replace(text=text))
        marked = cue.text.strip()
    return cues


def _with_names(cues: list[Cue]) -> list[Cue]:
    """Programs for meetings begin every cue with its speaker, as in "Ann Lee: Hello"."""
    matches = [_SPEAKER_FIRST.match(cue.text) for cue in cues]
    names = [match[1] for match in matches if match]
    if len(names) < _MOSTLY * len(cues) or len(set(names)) == len(names):
        return cues
    return [
        cue._replace(text=cue.text[match.end() :], speaker=cue.speaker or match[1]) if match else cue
        for cue, match in zip(cues, matches, strict=True)
    ]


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
    are_single_words = len(cues) > 1 and all(" " not in x.text for x in cues)
    return are_single_words and statistics.median(x.end - x.start for x in cues) < 0.5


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
