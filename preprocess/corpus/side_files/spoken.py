"""The spoken words of subtitles, and who says them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from preprocess.corpus.side_files.cues import Cue

_DESCRIPTION = re.compile(r"\[[^][]*\]|\([^()]*\)")  # of a sound, for those who cannot hear it
_NOTES = frozenset("\u266a\u266b\u266c")  # mark what is sung
_NEW_SPEAKER = re.compile(r"(?:^|(?<=[.?!] ))(?:-|>>+) ?(?=\D)")
_NAME = re.compile(r"([^\W\d_][\w .'-]{1,30}): ?(?!\d)")
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk|voice|s)?[ _-]?(?:\d+|[a-z])", re.IGNORECASE)


def spoken_cues(cues: Sequence[Cue]) -> list[Cue]:
    """In order and without overlaps. Songs, titles over other cues and second cues at the same time are left out."""
    by_times: dict[tuple[float, float], Cue] = {}
    for cue in filter(None, map(spoken_part, cues)):
        if cue.end > cue.start:
            by_times.setdefault((cue.start, cue.end), cue)
    ordered = sorted(by_times.values(), key=lambda cue: (cue.start, -cue.end))
    spoken = [cue for n, cue in enumerate(ordered) if not (n + 2 < len(ordered) and ordered[n + 2].end <= cue.end)]
    # A cue may stay on the screen after the next has come.
    return [x._replace(end=min(x.end, y.start)) for x, y in pairwise(spoken)] + spoken[-1:]


def spoken_part(cue: Cue) -> Cue | None:
    """None for a song, and for the mere description of a sound."""
    cue = _without_markup(cue)
    return cue if any(map(str.isalnum, cue.text)) and _NOTES.isdisjoint(cue.text) else None


def _without_markup(cue: Cue) -> Cue:
    text = _NEW_SPEAKER.sub("", " ".join(_DESCRIPTION.sub(" ", cue.text).split()))
    if (name := _NAME.match(text)) and name[1].isupper() and not text.isupper():
        return cue._replace(text=text[name.end() :], speaker=cue.speaker or name[1].strip())
    return cue._replace(text=text)


def full_name(speaker: str, recording: str) -> str:
    """A name such as SPEAKER_00 is another person's in each recording."""
    return f"{recording}/{speaker}" if _NUMBERED_SPEAKER.fullmatch(speaker) else speaker
