"""A tree of audio files: the speaker is the first telling sub-folder, and the text is in a side file."""

import logging
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_named
from preprocess.corpus.text import read_side_file
from preprocess.corpus.walk import CONTAINERS, entries, first_audio, is_audio_name, walk
from preprocess.errors import CorpusError

log = logging.getLogger(__name__)
_SIDE_FILES = (".normalized.txt", ".txt", ".lab", ".TXT", ".LAB")


def find(path: Path, settings: SourceSettings) -> list[Path]:
    return [path] if (first_audio(path) if path.is_dir() else is_audio_name(path.name)) else []


def read(path: Path, settings: SourceSettings) -> Iterator[Item]:
    folders = walk(path) if path.is_dir() else [(str(path.parent), (), os.listdir(path.parent))]
    inside = entries(path)[0] if path.is_dir() else []
    alone = len(inside) == 1 and inside[0].lower() not in CONTAINERS and not split_named(inside[0])
    if alone and not settings.pattern and len(entries(path / inside[0])[0]) > 1:
        log.warning("%s is taken as the speaker. If its folders are the speakers, point corpus.path at it.", inside[0])
    for folder, parts, files in folders:
        named = [part for part in parts if part.lower() not in CONTAINERS]
        split = split_named(named.pop(0)) if named and split_named(named[0]) else ""
        present = {_composed(x): x for x in files} | {x: x for x in files}  # an exact spelling wins
        prefix = "".join(part + "/" for part in parts)
        for name in filter(is_audio_name, files if path.is_dir() else [path.name]):
            stem = name.rpartition(".")[0]
            item = Item(
                os.path.join(folder, name), speaker=named[0] if named else "", split=split, recording=prefix + stem
            )
            composed = _composed(stem)
            sides = (present.get(stem + x) or present.get(composed + x) for x in _SIDE_FILES)
            if side := next(filter(None, sides), None):
                add_text(item, os.path.join(folder, side), settings)
            yield item


def _composed(name: str) -> str:
    """A recording from a Mac and its transcript from elsewhere may spell one accent in two ways."""
    return unicodedata.normalize("NFC", name)


def add_text(item: Item, path: str, settings: SourceSettings) -> None:
    """A transcript that cannot be read costs its own clip and no other."""
    try:
        item.text = read_side_file(path, settings.encoding)
    except CorpusError as error:
        item.problem = "bad_text", str(error)


FOLDER = Format("folder", 100, find, read, listed=False)
