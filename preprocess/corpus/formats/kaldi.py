"""Kaldi data folders: wav.scp, with text, utt2spk and segments where they exist."""

from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import checked_lines
from preprocess.corpus.files.walk import entries
from preprocess.corpus.format import Format
from preprocess.corpus.item import Item, bad_row, unsupported
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.splits import split_in
from preprocess.corpus.tables.commands import item_for_command


def find(path: Path, settings: SourceSettings) -> list[Path]:
    """One data folder, or a folder (perhaps ``data``) of them named after their splits."""
    if path.is_file():
        return [path.parent] if path.name == "wav.scp" else []
    if (path / "wav.scp").is_file():
        return [path]
    for top in filter(Path.is_dir, (path, path / "data")):
        if found := [top / name for name in entries(top)[0] if split_in(name) and (top / name / "wav.scp").is_file()]:
            return found
    return []


def _rows(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[tuple[int, str, str, str]]:
    """Each line's number, key and value, and why it cannot be used if it cannot."""
    if not path.lexists():
        return
    reading.note_file(path, settings.encoding)
    for number, line, fault in checked_lines(path, settings.encoding):
        if line.strip():
            key, value, *_ = *line.split(maxsplit=1), ""
            yield number, key, value.strip(), fault


def _table(path: Path, settings: SourceSettings, reading: Reading, spoilt: set[str]) -> dict[str, str]:
    """The key of a bad row is added to ``spoilt`` instead."""
    table: dict[str, str] = {}
    bad_keys = set()
    for number, key, value, fault in _rows(path, settings, reading):
        if fault or table.setdefault(key, value) != value:
            reading.bad_rows.append(bad_row(path, number, fault or f"{key} is listed twice with different values"))
            bad_keys.add(key)
    for key in bad_keys:
        table.pop(key, None)
    spoilt |= bad_keys
    return table


def read(folder: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    scp = folder / "wav.scp"
    spoilt: set[str] = set()
    names = scp.name, "text", "utt2spk", "spk2gender"
    sources, texts, speakers, genders = (_table(folder / name, settings, reading, spoilt) for name in names)

    def clip(name: str, recording: str) -> Item:
        source = sources[recording]
        if source.endswith("|"):
            item = item_for_command(scp, name, source[:-1])
        elif not source or ".ark:" in source:
            item = unsupported(scp, name, source, "is not given as an audio file")
        else:
            item = Item(source, name)
        item.text, item.speaker = texts.get(name), speakers.get(name, "")
        if item.speaker in genders:
            item.fields["gender"] = genders[item.speaker]
        return item

    segments = folder / "segments"
    if not segments.lexists():
        yield from (clip(name, name) for name in sources if name not in spoilt)
        return
    for number, name, rest, fault in _rows(segments, settings, reading):
        if fault:
            yield bad_row(segments, number, fault)
        if fault or name in spoilt:
            continue
        try:
            recording, start, end, *channel = rest.split()
            offset, stop = float(start), float(end)
            if not (0 <= offset < stop < 1e9 or (stop == -1 and 0 <= offset < 1e9)):
                raise ValueError(rest)
        except ValueError:
            yield bad_row(segments, number, "it is not 'clip recording start end' with 0 <= start < end, in seconds")
            continue
        if channel and not (len(channel) == 1 and channel[0].isdecimal()):
            yield bad_row(segments, number, "after its end comes something other than a channel's number, from 0")
            continue
        if recording not in sources:
            yield bad_row(segments, number, f"the recording {recording} is not in wav.scp")
            continue
        item = clip(name, recording)
        item.offset = offset
        item.duration = None if stop == -1 else stop - offset
        if channel and item.channel is None:  # a command that picks a channel leaves only that one
            item.channel = int(channel[0])
        yield item


KALDI = Format("kaldi", 23, find, read)
