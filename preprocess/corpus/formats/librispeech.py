"""LibriSpeech and LibriTTS: subset/reader/chapter/clip, entered at any of those levels."""

import re
from collections.abc import Iterator
from functools import partial

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries, is_audio_name, walk
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import add_text
from preprocess.corpus.splits import split_named

_LEVELS = 4  # of folders, from the whole corpus to a chapter
_SUBSET = re.compile(r"(train|dev|test)[-_](clean|other)\b.*")


def _find(clip: str, path: Path, settings: SourceSettings) -> list[Path]:
    """``clip`` matches a file's name, and its groups are the reader and the chapter."""
    if not path.is_dir():
        return []
    folder = path
    for _ in range(_LEVELS):
        folders, files = entries(folder)
        if name := next(filter(is_audio_name, files), None):
            match = re.fullmatch(clip, name)
            return [path] if match and match.groups() == (folder.parent.name, folder.name) else []
        if not folders or not all(x.isdigit() or _SUBSET.fullmatch(x) for x in folders):
            # The full download also has folders of books and of MP3s.
            subsets = [path / x for x in folders if folder == path and _SUBSET.fullmatch(x)]
            return [subset for subset in subsets if _find(clip, subset, settings)]
        folder /= folders[0]
    return []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    for folder, _, files in walk(path):
        subset, reader, chapter = folder.parent.parent.name, folder.parent.name, folder.name
        known = _SUBSET.fullmatch(subset)
        texts: dict[str, str] = {}
        for name in (x for x in files if x.endswith(".trans.txt")):
            rows = ([*line.split(maxsplit=1), ""] for _, line in reading.lines(folder / name, settings.encoding))
            texts |= {row[0]: row[1].strip() for row in rows if row[0]}
        present = set(files)
        start = folder.prefix
        for name in filter(is_audio_name, files):
            stem = name.rpartition(".")[0]
            item = Item(start + name, stem, speaker=reader, text=texts.get(stem), recording=stem)
            item.fields["chapter"] = chapter
            if known:
                item.split, item.fields["subset"] = split_named(known[1]), subset
            if side := next((stem + x for x in (".normalized.txt", ".original.txt") if stem + x in present), None):
                add_text(item, folder / side, settings, reading)
            yield item


LIBRISPEECH = Format("librispeech", 10, partial(_find, r"(\d+)-(\d+)-\d+\.\w+"), read, listed=False)
LIBRITTS = Format("libritts", 11, partial(_find, r"(\d+)_(\d+)_\d+_\d+\.\w+"), read, listed=False)
