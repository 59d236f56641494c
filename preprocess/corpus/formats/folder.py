"""A tree of audio files. The speaker is the first telling sub-folder, and the text is in files nearby."""

import os
from collections.abc import Iterator
from pathlib import Path

from preprocess.corpus.folder_names import are_numbered, are_people, split_and_speaker, telling
from preprocess.corpus.format import Format, formats
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_named
from preprocess.corpus.transcripts import Transcripts
from preprocess.corpus.walk import entries, first_audio, is_audio_name, walk
from preprocess.wording import some_of


def find(path: Path, settings: SourceSettings) -> list[Path]:
    return [path] if (first_audio(path) if path.is_dir() else is_audio_name(path.name)) else []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    reading.used.add("transcripts")
    if not path.is_dir():
        item = Item(str(path), recording=path.name.rpartition(".")[0])
        yield from Transcripts(path.parent, settings, reading).beside(item, os.listdir(path.parent))
        return
    inside = entries(path)[0]
    alone = len(inside) == 1 and telling([*inside, ""])[0] and not split_named(inside[0])
    if alone and not settings.pattern and len(telling([*entries(path / inside[0])[0], ""])) > 2:
        reading.warn(
            "one speaker",
            f"{inside[0]} is taken as the speaker. If its folders are the speakers, point corpus.path at it.",
        )
    has_splits = not any(map(split_named, inside)) or not are_people([x for x in inside if first_audio(path / x)])
    transcripts = Transcripts(path, settings, reading)
    containers = tuple(suffix for form in formats().values() for suffix in form.suffixes)
    speakers = set()  # that only a folder's name gives
    for folder, parts, files in walk(path):
        if packed := next((name for name in files if name.lower().endswith(containers)), None):
            reading.note(
                "containers",
                f"Files such as {os.path.join(folder, packed)} are left out, since there is loose audio. To read those "
                "instead, set corpus.format to parquet, arrow, webdataset or zip.",
            )
        split, speaker = split_and_speaker(parts, may_split=has_splits)
        prefix = "".join(part + "/" for part in parts)
        recordings = [
            Item(os.path.join(folder, name), speaker=speaker, split=split, recording=prefix + name.rpartition(".")[0])
            for name in filter(is_audio_name, files)
        ]
        for item in transcripts.clips(folder, files, recordings):
            if speaker and item.speaker == speaker:
                speakers.add(speaker)
            yield item
    transcripts.finish()
    if speakers and not settings.pattern:
        reading.note("speakers", "The speaker is the name of the recording's folder.")
    if are_numbered(speakers) and not settings.pattern:
        reading.warn(
            "numbered folders",
            f"The folders {some_of(sorted(speakers, key=int))} are taken as the speakers, but may only number parts "
            "of the corpus. To say where in a path the speaker is, set corpus.pattern.",
        )


FOLDER = Format("folder", 100, find, read, listed=False)
