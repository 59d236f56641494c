"""VCTK 0.80 (wav48) and 0.92 (wav48_silence_trimmed, two microphones)."""

import re
from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import is_audio_name, walk, without_extension
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.side_files.own_file import add_text
from preprocess.errors import CorpusError

_AUDIO = ("wav48_silence_trimmed", "wav48")
_MICROPHONES = ("mic1", "mic2")


def find(path: Path, settings: SourceSettings) -> list[Path]:
    if path.is_dir() and (path.name in _AUDIO or path.parent.name in _AUDIO):
        return [path]
    return [path / name for name in _AUDIO if (path / name).is_dir()][:1]


def read(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    wanted = settings.columns.get("audio") or _MICROPHONES[0]
    if wanted not in _MICROPHONES:
        raise CorpusError(f"corpus.columns.audio={wanted} is no microphone of {path}. Give mic1 or mic2.")
    for folder, _, files in walk(path):
        speaker = folder.name
        texts = folder.parent.with_name("txt") / speaker
        stems = {name: without_extension(name) for name in filter(is_audio_name, files)}
        present = set(stems.values())
        for name, stem in stems.items():
            utterance = re.sub(r"_mic\d$", "", stem)
            item = Item(folder.prefix + name, stem, speaker=speaker, recording=utterance)
            if utterance != stem:
                if not stem.endswith(wanted) and f"{utterance}_{wanted}" in present:
                    reading.used.add("columns")
                    reading.note("microphone", f"An utterance that both microphones took is read from {wanted}.")
                    continue
                item.fields["microphone"] = stem[-4:]
            text = texts / f"{utterance}.txt"
            if text.lexists():
                add_text(item, text, settings, reading)
            yield item


VCTK = Format("vctk", 12, find, read, listed=False)
