"""The spoken words of subtitles, and who says them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from preprocess.corpus.side_files.cues import Cue

# Of a sound, for those who cannot hear it.
_DESCRIPTION = re.compile(r"[\[\u3010][^][\u3011]*[]\u3011]|[(\uff08][^()\uff09]*[)\uff09]|(?<!\S)\*\w[^*]*\*(?!\S)")
_CREDIT = re.compile(r"(?i)(subtitle[sd]|caption(s|ing|ed)|sync(ed)?)( (and|&) \w+| provided)? by\b|transcriber:")
_SUNG = re.compile(r"# .*#$")
_TAGGED_NAME = re.compile(r"\[([^][]+)\] ?: ?|\[((?:speaker|spk)[ _-]?\w{1,3})\] ?", re.IGNORECASE)
_FASTEST, _LEAST_LETTERS = 60, 100  # letters a second, three times as many as people say, in a cue of at least so many
_NOTES = frozenset("\u266a\u266b\u266c")  # mark what is sung
_NEW_SPEAKER = re.compile(r"(?:^|(?<=[.?!] ))(?:[-\u2013]|>>+) ?(?=\D)")
_NAME = re.compile(r"([^\W\d_][\w .'-]{1,30}): ?(?!\d)")
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk|voice|s)?[ _-]?(?:\d+|[a-z])", re.IGNORECASE)


def spoken_cues(cues: Sequence[Cue]) -> list[Cue]:
    """In order and without overlaps. Songs, titles over other cues and second cues at the same time are left out."""
    by_times: dict[tuple[float, float], Cue] = {}
    for cue in filter(None, map(spoken_part, cues)):
        if cue.end > cue.start and not is_overfull(cue):
            by_times.setdefault((cue.start, cue.end), cue)
    ordered = sorted(by_times.values(), key=lambda cue: (cue.start, -cue.end))
    titles = {cue for cue, two_later in zip(ordered, ordered[2:], strict=False) if two_later.end <= cue.end}
    spoken = [cue for cue in ordered if cue not in titles]
    # A cue may stay on the screen after the next has come.
    return [x._replace(end=min(x.end, y.start)) for x, y in pairwise(spoken)] + spoken[-1:]


def spoken_part(cue: Cue) -> Cue | None:
    """None for a song, the mere description of a sound, and the credit of those who made the subtitles."""
    cue = _without_markup(cue)
    is_song = not _NOTES.isdisjoint(cue.text) or _SUNG.match(cue.text)
    return cue if _letters(cue) and not is_song and not _CREDIT.match(cue.text) else None


def is_overfull(cue: Cue) -> bool:
    """Whether nobody could say it in its time, as when a program has put a whole talk into one short cue."""
    return _letters(cue) > max(_FASTEST * (cue.end - cue.start), _LEAST_LETTERS)


def has_false_times(cues: Sequence[Cue]) -> bool:
    return 2 * sum(_letters(cue) for cue in cues if is_overfull(cue)) > sum(map(_letters, cues))


def _letters(cue: Cue) -> int:
    return sum(map(str.isalnum, cue.text))


def _without_markup(cue: Cue) -> Cue:
    if tag := _TAGGED_NAME.match(cue.text):
        cue = cue._replace(text=cue.text[tag.end() :], speaker=cue.speaker or (tag[1] or tag[2]).strip())
    text = _NEW_SPEAKER.sub("", " ".join(_DESCRIPTION.sub(" ", cue.text).split()))
    name = _NAME.match(text)
    is_in_capitals = name and name[1].isupper() and not text.isupper()
    if name and (is_in_capitals or _NUMBERED_SPEAKER.fullmatch(name[1])):
        return cue._replace(text=text[name.end() :], speaker=cue.speaker or name[1].strip())
    return cue._replace(text=text)


def full_name(speaker: str, recording: str) -> str:
    """A name such as SPEAKER_00 is another person's in each recording."""
    return f"{recording}/{speaker}" if _NUMBERED_SPEAKER.fullmatch(speaker) else speaker
