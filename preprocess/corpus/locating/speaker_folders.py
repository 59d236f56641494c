"""Asking which level of a tree names the speakers, where the first may not."""

from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.walk import entries, has_audio
from preprocess.corpus.locating.folder_names import are_numbered, are_parts, split_and_speaker
from preprocess.util.wording import some_of

_DEEPEST = 4  # folders of splits, formats and groups above a speaker's


def question(top: Path, *, may_split: bool) -> str:
    """Each reading with the setting that chooses it, or "" if the first folders are plainly the speakers."""
    first = list(_telling_folders(top, (), may_split=may_split))
    names = {folder.name for folder in first}
    if len(names) > 1 and not (are_numbered(names) or are_parts(names)):
        return ""
    inner = {x.name for folder in first for x in _telling_folders(folder, (), may_split=False)}
    if len(names) <= 1 and (len(inner) <= 1 or are_parts(inner)):
        return ""
    lines = [
        f"It is unclear which folders of {top} are the speakers. Add the setting of the right reading to the command.",
        f"With corpus.speaker_folder=1: {some_of(sorted(names))}",
    ]
    if inner:
        lines.append(f"With corpus.speaker_folder=2: the folders within, such as {some_of(sorted(inner))}")
    return "\n".join([*lines, "With corpus.speaker_folder=0: none, and all clips have one speaker"])


def _telling_folders(folder: Path, parts: tuple[str, ...], *, may_split: bool) -> Iterator[Path]:
    """The nearest that hold audio, and are named after no format, group or split. ``parts`` have led to ``folder``."""
    for name in entries(folder)[0]:
        below = (*parts, name)
        if split_and_speaker([*below, ""], may_split=may_split)[1]:
            if has_audio(folder / name):
                yield folder / name
        elif len(below) <= _DEEPEST:
            yield from _telling_folders(folder / name, below, may_split=may_split)
