"""A recording's own transcript file, and the clips that it makes of the recording."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import read_small_file
from preprocess.corpus.files.walk import without_extension
from preprocess.corpus.item import CUES, Item, bad_row
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files import cues
from preprocess.corpus.side_files.cues import Cue
from preprocess.corpus.side_files.spoken import full_name, is_overfull, spoken_cues, spoken_part
from preprocess.corpus.tables.json_text import parse_json
from preprocess.corpus.tables.roles import NAMES, RARER_NAMES, normal
from preprocess.errors import CorpusError
from preprocess.util.wording import shortened

# After the recording's name, the first to be used first.
SUFFIXES = (".normalized.txt", ".txt", ".lab", ".original.txt", ".trn", *cues.SUBTITLES, ".stm", ".json", ".tsv")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-[A-Za-z]{2,4})?$")  # as in talk.en.vtt
_TIMED, _FIRST_TIMED = re.compile(r"[\d.]+\s+[\d.]+\s+\S"), re.compile(r"0(\.0*)?\s+(\d{4,}|\d+\.\d+)\s")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]{2,})[-\u00ad\u2010] *\n *([^\W\d_]{2,})")
_CONJUNCTIONS = ("and", "or", "und", "oder", "och", "og", "eller")  # as in "pre- and post-war"
_NO_FIELDS = {name for role in ("audio", "id", "offset", "end", "duration", "split") for name in NAMES[role].split()}


@dataclass
class SideText:
    text: str
    cues: list[Cue] = field(default_factory=list)
    speaker: str = ""
    fields: dict[str, Any] = field(default_factory=dict)


def _owner_and_rank(name: str) -> tuple[str, int] | None:
    """The name, less its extension, of the recording that a file would belong to, and its place in ``SUFFIXES``."""
    lower = name.lower()
    if not lower.endswith(SUFFIXES):
        return None
    suffix = max(filter(lower.endswith, SUFFIXES), key=len)
    return composed(name[: -len(suffix)]), SUFFIXES.index(suffix)


def by_owner(names: list[str], stems: set[str]) -> dict[str, list[str]]:
    """For each of the recordings' ``stems``, the ``names`` that may be its transcript, the first to be used first."""
    found: dict[str, list[tuple[bool, int, str]]] = {}
    for name in names:
        if owned := _owner_and_rank(name):
            stem, rank = owned
            owners = [stem, without_extension(stem)]
            if SUFFIXES[rank] in cues.SUBTITLES:
                owners.append(_LANGUAGE.sub("", stem))
            if owner := next((x for x in owners if x in stems), None):
                found.setdefault(owner, []).append((owner != stem, rank, name))  # the plain name comes first
    return {owner: [name for *_, name in sorted(ranked)] for owner, ranked in found.items()}


def language_of(path: Path, stem: str) -> str:
    """The tag in the name of a recording's subtitles, as "en-us" in talk.en-US.vtt, or ""."""
    name = composed(path.stem)
    is_tagged = path.suffix.lower() in cues.SUBTITLES and stem not in (name, without_extension(name))
    return name.rpartition(".")[2].lower() if is_tagged else ""


def composed(name: str) -> str:
    """A recording from a Mac and its transcript from elsewhere may spell one accent in two ways."""
    return unicodedata.normalize("NFC", name)


def read_transcript(path: Path, settings: SourceSettings) -> SideText | None:
    """None if the file holds something else. Raises ``CorpusError``."""
    suffix = path.suffix.lower()
    content = read_small_file(path, settings.encoding)
    timed = None
    try:
        if suffix == ".json":
            return _from_json(parse_json(content))
        if suffix in cues.SUBTITLES:
            timed = cues.subtitles(content, suffix)
        elif suffix == ".stm":
            timed = cues.stm_segments(content)
        elif suffix == ".tsv" and (timed := cues.whisper_table(content)) is None:
            return None
        elif suffix == ".txt" and "\t" in content:
            timed = cues.audacity_labels(content)
    except ValueError as error:
        raise CorpusError(f"{path} is not a valid {suffix} file: {error}. Correct or remove it.") from None
    if timed is None:
        if suffix == ".trn":
            content = content.strip().partition("\n")[0]
        elif settings.cues != "recording":  # else each word is compared with what is heard, which tells better
            content = _unbroken(content)
        return SideText(_one_line(content))
    return SideText(_joined(timed), [] if suffix == ".txt" and cues.are_phones_or_words(timed) else timed)


def _joined(timed: list[Cue]) -> str:
    return " ".join(cue.text for cue in timed if cue.text)


def _unbroken(text: str) -> str:
    """A word that is hyphenated across two lines is whole again. It keeps a hyphen that it has elsewhere."""

    def mended(match: re.Match[str]) -> str:
        first, second = match.groups()
        if second in _CONJUNCTIONS:
            return match[0]
        compound = f"{first}-{second}"
        return first + second if second.islower() and compound.lower() not in lowered else compound

    lowered = text.lower()
    return _BROKEN_WORD.sub(mended, text)


def _one_line(text: str) -> str:
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    if lines and _FIRST_TIMED.match(lines[0]) and all(map(_TIMED.match, lines)):  # HTK labels and TIMIT's texts
        lines = [line.split(maxsplit=2)[2] for line in lines]
    return " ".join(lines)


def _from_json(document: Any) -> SideText | None:
    timed = cues.segments(document) or []
    row = document if isinstance(document, dict) else {}
    plain = {name: value for name, value in row.items() if isinstance(value, str | int | float)}
    text, speaker = (_key_of(role, plain) for role in ("text", "speaker"))
    if text is None and not timed:
        return None
    fields = {name: x for name, x in plain.items() if name not in (text, speaker) and normal(name) not in _NO_FIELDS}
    said = str(plain[text]).strip() if text else _joined(timed)
    return SideText(said, timed, str(plain[speaker]) if speaker else "", fields)


def _key_of(role: str, row: dict[str, Any]) -> str | None:
    spelt = {normal(name): name for name in row}
    return next((spelt[x] for x in f"{NAMES[role]} {RARER_NAMES[role]}".split() if x in spelt), None)


def clips_of(item: Item, path: Path, transcript: SideText, settings: SourceSettings, reading: Reading) -> list[Item]:
    """The recording with its text, or with ``corpus.cues`` a clip for each cue."""
    item.text = transcript.text
    item.speaker = transcript.speaker or item.speaker
    item.fields = item.fields | transcript.fields
    timed = [(number, cue) for number, cue in enumerate(transcript.cues, 1) if cue.text]
    if timed and settings.cues == "recording":
        reading.note("cues", f"The times in {path} say where to cut. To use only its words, set corpus.cues=false.")
        item.unlisted = {CUES: [list(cue) for _, cue in timed]}
        return [item]
    is_speech = settings.cues is not None if settings.speech is None else settings.speech
    if timed and settings.cues:
        reading.note("cues", f"Each cue of {path} is a clip. For whole recordings, set corpus.cues=false.")
        return list(_clips_of_cues(item, path, timed, is_speech=is_speech))
    if timed:
        advice = "For a clip of each cue, set corpus.cues=true."
        reading.note("cues", f"{path} has times, and its recording is one clip. {advice}")
    if timed and is_speech:
        spoken = list(filter(None, map(spoken_part, transcript.cues)))
        if spoken != transcript.cues:
            item.text = _joined(spoken)
    return [item]


def _clips_of_cues(item: Item, path: Path, timed: list[tuple[int, Cue]], *, is_speech: bool) -> Iterator[Item]:
    # Subtitles stay on the screen after their words, while labels and segments overlap only where the speech does.
    is_on_screen = is_speech and cues.is_subtitles(path.name)
    apart = {x.start: x for x in spoken_cues([cue for _, cue in timed]) if x.end > x.start} if is_on_screen else {}
    for number, cue in timed:
        if not 0 <= cue.start < cue.end < 1e9:
            yield bad_row(path, f"cue {number}", "it ends where it starts, or before")
            continue
        if is_speech and is_overfull(cue):
            yield bad_row(path, f"cue {number}", "it has more text than anybody could say in its time")
            continue
        used = spoken_part(cue) if is_speech else cue
        if used and is_on_screen:
            used = apart.pop(cue.start, None)
        start, end, text, speaker = used or cue
        clip = replace(item, offset=start, duration=round(end - start, 7), text=text, fields=dict(item.fields))
        if not used:
            cause = "is a song, a sound, or a title over other cues. To keep such cues, set corpus.speech=false"
            clip.problem = "no_speech", f"Cue {number} of {path}, {shortened(text, 40)!r}, {cause}."
        elif speaker:
            clip.speaker = full_name(speaker, item.recording)
        yield clip


def add_text(item: Item, path: Path, settings: SourceSettings, reading: Reading) -> None:
    """From a plain transcript. One that cannot be read costs its own clip and no other."""
    note_use(path, reading)
    try:
        transcript = read_transcript(path, settings)
        item.text = transcript.text if transcript else None
    except CorpusError as error:
        item.problem = "bad_text", str(error)


def note_use(path: Path, reading: Reading) -> None:
    reading.note(f"side file {path.suffix}", f"Text comes from a file for each recording, such as {path}.")
