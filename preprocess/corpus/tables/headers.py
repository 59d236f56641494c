"""Checking a header's roles against the table's first rows, and filling in those that its names leave open."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import is_audio_name
from preprocess.corpus.locating.locate import ShareFound
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.roles import NAMES, RARER_NAMES, VIDEO_IDS, naming_audio, normal, roles_of, with_column
from preprocess.corpus.tables.values import Kind, kind_of, repeats
from preprocess.errors import CorpusError
from preprocess.util.wording import shortened

# These name the text only where the column holds sentences.
_VAGUE_TEXT_NAMES = ("utterance", "content", "label", "target", "line", "script", "speech", "prompt_text", "ref_text")
_OTHER_LABELS = (
    "accent age category chapter class dataset dialect domain emotion gender genre instrument label lang language "
    "locale microphone mood segment sex source style subset tag task type variant"
)


def settle(
    listing: Path, sample: Sequence[Mapping[str, Any]], settings: SourceSettings, found: ShareFound, reading: Reading
) -> tuple[SourceSettings, dict[str, str]]:
    """The settings with the audio's column, and the columns that get a role and stay fields too."""
    # A first row that lacks its audio is a bad row, and no model for the others.
    first = sample[0] if sample else {}
    model = next((row for row in sample[:2] if "audio" in roles_of(row, settings)), first)
    columns = {name: [_text(row.get(name)) for row in sample] for name in model if name}
    if columns and "audio" not in settings.columns:
        settings = _with_audio(listing, columns, settings, found)
    roles = roles_of(columns, settings)
    free = {name: kind_of(values) for name, values in columns.items() if name not in roles.values()}
    taken = {*roles, *settings.columns}
    also = {}
    if "text" not in taken and not any(map(is_caption, free)):
        sentences = [name for name, kind in free.items() if kind == Kind.SENTENCE]
        if name := _named("text", list(free)):
            also["text"] = name
        elif len(sentences) == 1 and normal(sentences[0]) in _VAGUE_TEXT_NAMES:
            also["text"] = sentences[0]
        elif sentences:
            reading.warn("no text column", _doubt(listing, "text", sentences, columns))
    if "speaker" not in taken:
        labels = [name for name, kind in free.items() if kind == Kind.LABEL and name not in also.values()]
        labels = [name for name in labels if _may_name_speakers(name) and repeats(columns[name])]
        if name := _named("speaker", list(free)):
            also["speaker"] = name
        elif labels:
            reading.warn("no speaker column", _doubt(listing, "speaker", labels, columns))
    return settings, also


def _may_name_speakers(name: str) -> bool:
    return name not in VIDEO_IDS and set(normal(name).split("_")).isdisjoint(_OTHER_LABELS.split())


def is_caption(name: str) -> bool:
    """Whether it is one of several columns such as caption_1."""
    return bool(re.fullmatch(r"caption_?\d+", normal(name)))


def _text(cell: Any) -> str:
    cell = cell.get("path") if isinstance(cell, dict) else cell
    return str(cell).strip() if isinstance(cell, str | int | float) else ""


def _named(role: str, names: list[str]) -> str | None:
    return next((name for known in RARER_NAMES[role].split() for name in names if normal(name) == known), None)


def _doubt(listing: Path, role: str, names: list[str], columns: Mapping[str, list[str]]) -> str:
    choices = " or ".join(f"corpus.columns.{role}={x} ({shortened(columns[x][0], 40)!r})" for x in names[:4])
    return f"No column of {listing} is known to be the {role}. Add {choices}, or else corpus.columns.{role}=null."


def _with_audio(
    listing: Path, columns: Mapping[str, list[str]], settings: SourceSettings, found: ShareFound
) -> SourceSettings:
    """The column that the names point to, unless it names no file and another does."""
    named = naming_audio(list(columns), settings)
    roles = roles_of(columns, named)
    first = roles.get("audio")
    rivals = [name for name in columns if normal(name).endswith("_file_name") and is_audio_name(columns[name][0])]
    if len(rivals) > 1 and first in rivals:
        choices = " or ".join(f"corpus.columns.audio={name} ({columns[name][0]})" for name in rivals)
        raise CorpusError(f"Each row of {listing} names several audio files. Choose with {choices}.")
    if first and (normal(first) in VIDEO_IDS or found(columns[first])):
        return named
    taken = {first, roles.get("text"), roles.get("speaker"), roles.get("split")}
    known = (*NAMES["audio"].split(), *RARER_NAMES["audio"].split())
    others = [name for name in columns if name not in taken]
    likely = [name for name in others if normal(name) in known or is_audio_name(columns[name][0])]
    possible = [x for x in others if kind_of(columns[x]) in (Kind.LABEL, Kind.INTEGER, Kind.PATH)]
    is_guess = not first or named is not settings
    tried = likely + possible[:4] if is_guess else likely
    for name in dict.fromkeys(tried):
        if found(columns[name]) >= 0.5:
            return with_column(settings, "audio", name)
    return with_column(settings, "audio", likely[0]) if likely and not first else named
