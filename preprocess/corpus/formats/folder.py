"""A tree of audio files. The speaker is the first telling sub-folder, and the text is in files nearby."""

import re
from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries, has_audio, is_audio_name, walk
from preprocess.corpus.format import Format, formats
from preprocess.corpus.item import Item
from preprocess.corpus.locating.folder_names import are_people, question, split_and_speaker
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.transcripts import Transcripts
from preprocess.corpus.splits import split_named
from preprocess.errors import CorpusError


def find(path: Path, settings: SourceSettings) -> list[Path]:
    is_audio = has_audio(path) if path.is_dir() else is_audio_name(path.name)
    return [path] if is_audio else []


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    reading.used.add("transcripts")
    if not path.is_dir():
        item = Item(str(path), recording=path.name.rpartition(".")[0])
        yield from Transcripts(path.parent, settings, reading).beside(item)
        return
    reading.used.add("speaker_folder")
    inside = entries(path)[0]
    has_splits = not any(map(split_named, inside)) or not are_people([x for x in inside if has_audio(path / x)])
    transcripts = Transcripts(path, settings, reading)
    containers = tuple(suffix for form in formats().values() for suffix in form.suffixes)
    level = 1 if settings.speaker_folder is None else settings.speaker_folder
    is_checked = "speaker" in re.compile(settings.pattern or "").groupindex
    for folder, parts, files in walk(path):
        if packed := next((name for name in files if name.lower().endswith(containers)), None):
            reading.note(
                "containers",
                f"Files such as {folder / packed} are left out, since there is loose audio. To read those "
                "instead, set corpus.format to parquet, arrow, webdataset or zip.",
            )
        split, speaker = split_and_speaker(parts, may_split=has_splits, level=level)
        start = folder.prefix
        prefix = "".join(part + "/" for part in parts)
        recordings = [
            Item(start + name, speaker=speaker, split=split, recording=prefix + name.rpartition(".")[0])
            for name in filter(is_audio_name, files)
        ]
        for item in transcripts.clips(folder, files, recordings):
            if not is_checked and speaker and item.speaker == speaker:  # no transcript has named another
                if settings.speaker_folder is None and (doubt := question(path, may_split=has_splits)):
                    raise CorpusError(doubt)
                reading.note("speakers", "The speaker is the name of the recording's folder.")
                is_checked = True
            yield item
    transcripts.finish()


FOLDER = Format("folder", 100, find, read, listed=False)
