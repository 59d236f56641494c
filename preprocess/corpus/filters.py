"""The clips that a user leaves out on purpose."""

import os
from pathlib import Path

from preprocess.corpus.files.text import read_lines
from preprocess.corpus.item import Item
from preprocess.corpus.settings import CorpusSettings
from preprocess.corpus.side_files.own_file import composed
from preprocess.corpus.tables.json_text import parse_json
from preprocess.errors import CorpusError


class Filters:
    def __init__(self, settings: CorpusSettings) -> None:
        self.file = settings.exclude
        self.ids = read_ids(Path(os.path.expanduser(settings.exclude))) if settings.exclude else set()
        self._only = None if settings.speakers is None else set(map(composed, settings.speakers))
        self._not = set(map(composed, settings.exclude_speakers))

    def wants(self, speaker: str) -> bool:
        speaker = composed(speaker)
        return speaker not in self._not and (self._only is None or speaker in self._only)

    @property
    def any(self) -> bool:
        return bool(self.ids or self._not or self._only is not None)

    def apply(self, item: Item) -> None:
        speaker = item.corrected.counts_as if item.corrected else item.speaker
        if item.id in self.ids:
            item.problem = "excluded", f"{item.id} is listed in {self.file}."
        elif item.problem is None and not self.wants(speaker):
            setting = "corpus.exclude_speakers" if composed(speaker) in self._not else "corpus.speakers"
            item.problem = "excluded", f"Speaker {speaker} is left out by {setting}."


def read_ids(path: Path) -> set[str]:
    """One id per line, or JSON Lines with an ``id``, such as rejected.jsonl or audit.jsonl.

    A row with ``keep`` is passed over: it marks a finding that is no reason to lose the clip.
    """
    ids = set()
    for number, line in read_lines(path, None):
        if line.lstrip().startswith('{"'):
            try:
                row = parse_json(line)
                line = "" if row.get("keep") else str(row.get("id") or "")
            except ValueError as error:
                raise CorpusError(f"{path}, line {number} is not valid JSON: {error}. Correct the line.") from None
        ids |= {line, line.strip()}
    return ids - {""}
