"""LibriSpeech and LibriTTS: subset/reader/chapter/clip, entered at any of those levels."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from preprocess.corpus.files.walk import entries, is_audio_name, walk
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import add_text
from preprocess.corpus.splits import split_named

_SUBSET = re.compile(r"(train|dev|test)[-_](clean|other)\b.*")


def _finder(clip: str) -> Callable[[Path, SourceSettings], list[Path]]:
    def find(path: Path, settings: SourceSettings) -> list[Path]:
        folder = path
        for _ in range(4 if path.is_dir() else 0):
            folders, files = entries(folder)
            if name := next(filter(is_audio_name, files), None):
                match = re.fullmatch(clip, name)
                return [path] if match and match.groups() == folder.parts[-2:] else []
            if not folders or not all(x.isdigit() or _SUBSET.fullmatch(x) for x in folders):
                # The full download also has folders of books and of MP3s.
                return [
                    path / x for x in folders if folder == path and _SUBSET.fullmatch(x) and find(path / x, settings)
                ]
            folder /= folders[0]
        return []

    return find


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    for folder, _, files in walk(path):
        subset, reader, chapter = ("", "", "", *Path(folder).parts)[-3:]
        known = _SUBSET.fullmatch(subset)
        texts: dict[str, str] = {}
        for name in (x for x in files if x.endswith(".trans.txt")):
            rows = ([*line.split(maxsplit=1), ""] for _, line in reading.lines(Path(folder, name), settings.encoding))
            texts |= {row[0]: row[1].strip() for row in rows if row[0]}
        present = set(files)
        for name in filter(is_audio_name, files):
            stem = name.rpartition(".")[0]
            item = Item(os.path.join(folder, name), stem, speaker=reader, text=texts.get(stem), recording=stem)
            item.fields["chapter"] = chapter
            if known:
                item.split, item.fields["subset"] = split_named(known[1]), subset
            if side := next((stem + x for x in (".normalized.txt", ".original.txt") if stem + x in present), None):
                add_text(item, os.path.join(folder, side), settings, reading)
            yield item


LIBRISPEECH = Format("librispeech", 10, _finder(r"(\d+)-(\d+)-\d+\.\w+"), read, listed=False)
LIBRITTS = Format("libritts", 11, _finder(r"(\d+)_(\d+)_\d+_\d+\.\w+"), read, listed=False)
