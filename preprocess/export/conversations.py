"""Exporting whole recordings with all their turns, whatever became of their segments."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import orjson

from preprocess._version import __version__
from preprocess.curation.speech import STEPS_PER_SECOND
from preprocess.curation.words.conversation import CONVERSATION, Conversation
from preprocess.engine.result import Summary
from preprocess.engine.settings import ExportSettings
from preprocess.errors import DirectoryError, SettingsError
from preprocess.export.clips import file_name_for
from preprocess.export.corrected_conversation import corrected
from preprocess.export.destination import Destination
from preprocess.export.format import ExportFormat, IndexFiles, Show
from preprocess.export.private import PublicNames
from preprocess.store.directory import Directory
from preprocess.store.format.info import RECORDINGS, REJECTED
from preprocess.store.journal.journal import FIRST_UNCUT
from preprocess.store.ownership.inputs import Inputs
from preprocess.store.ownership.places import place_at
from preprocess.store.provenance.command import rerun_command
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.hashing import hash_bytes, hash_number, hash_value
from preprocess.util.wording import counted


@dataclass
class Recording:
    name: str  # for its files
    id: str | None  # as it may be published; None if another's differs only by letter case
    row: dict[str, Any]  # of ``uncut.jsonl``
    conversation: Conversation
    public: Callable[[str], str]  # gives a speaker's name as it may be published

    def seconds(self, step: int) -> float:
        """In the source file."""
        return float(self.row["offset"] + step / STEPS_PER_SECOND)

    def speaker(self, number: int) -> str:
        return self.public(self.conversation.speakers[number].name)


class ConversationFormat(ABC):
    has_audio: ClassVar[bool] = False
    needs_words: ClassVar[bool] = True
    needs_a_disk: ClassVar[bool] = False
    misread_in_a_path: ClassVar[str] = ExportFormat.misread_in_a_path

    def __init__(self, settings: ExportSettings, root: str) -> None:
        self.settings = settings
        self.root = root

    @classmethod
    def require_usable(cls, settings: ExportSettings) -> None:
        unused = ["features", "fields", "channels", "max_seconds"]
        if settings.audio != ("wav" if cls.has_audio else "none"):
            unused.append("audio")
        if not cls.has_audio:
            unused.append("sample_rate")
        for name in unused:
            if getattr(settings, name):
                raise SettingsError(f"export.format={settings.format} has no use for export.{name}. Leave that out.")

    def unfit(self, recording: Recording) -> str | None:
        """Why it is left out, if it is, as in "with no text"."""
        return "with no text" if self.needs_words and not recording.conversation.words else None

    def caution(self, recording: Recording) -> str | None:
        """A sentence on the recordings like this one, with {} for their number."""
        return None

    @abstractmethod
    def write(self, recording: Recording, scratch: Path) -> dict[str, Path]:
        """Write files in ``scratch``, and give them by their names in the export."""

    def index_files(self, rows: dict[str, dict[str, Any]]) -> IndexFiles:
        """``rows`` are those of the recordings that are written, by their names."""
        return iter(())

    @abstractmethod
    def how_to_read(self) -> str:
        """One line for the user."""


def export_conversations(
    upstream: Upstream, kind: type[ConversationFormat], settings: ExportSettings, show: Show
) -> Summary:
    recordings = _Recordings(upstream, str(settings.format))
    place = place_at(str(settings.path), Inputs(upstream.root))
    form = kind(settings, place.path)
    fit = recordings.fit_for(form)
    if not (first := next(fit, None)):
        raise DirectoryError(f"{upstream.root} has no recording to export. {' '.join(recordings.cautions())}")

    key = hash_value([__version__, upstream.state, settings.format, settings.sample_rate])
    folder = os.path.dirname(min((row["source"] for row in recordings.rows), key=len))
    destination = Destination(place, key, [upstream.root.resolve(), folder])
    written: dict[str, dict[str, Any]] = {}
    done, hours = 0, 0.0
    with destination.writing() as scratch:
        for recording in chain([first], fit):
            if not destination.finished_part(recording.name, 0):
                destination.put_part(recording.name, form.write(recording, scratch), {"start": 0})
                done += 1
            written[recording.name] = recording.row
            hours += recording.row["duration"] / 3600
            total = len(recordings.rows) - recordings.unfit.total()
            show(f"exporting: {len(written):,}/{total:,} recordings", len(written) / total, hours)
        destination.put_index(form.index_files(written))
        upstream.require_still()
        cautions = recordings.cautions() + destination.finish()
    holds = f"Exported: {place.path} holds {hours:,.3f} h ({counted(len(written), 'recording')}) as {settings.format}."
    totals: dict[str, Any] = {"done": done, "reused": len(written) - done, "hours": hours, "cautions": cautions}
    return Summary("export", upstream.root, True, details=[holds, form.how_to_read()], **totals)


class _Recordings:
    """Each is read when it is asked for, so that memory holds one."""

    def __init__(self, upstream: Upstream, format_name: str) -> None:
        self._upstream = upstream
        self._data = Directory(upstream.root, upstream.info, on_disk=True)
        listed = []
        if RECORDINGS in upstream.info["files"]:
            upstream.require_as_written(RECORDINGS)
            listed = [orjson.loads(line) for line in self._data.read(RECORDINGS).splitlines()]
        self.rows = [row for row in listed if CONVERSATION in row["files"]]
        if not self.rows:
            raise DirectoryError(
                f"export.format={format_name} needs the turns of whole recordings, which {upstream.root} does not "
                "have. Make the directory with +recipe=curate, or if an earlier release did, run that again: "
                f"{rerun_command(upstream.root, upstream.info)}"
            )
        upstream.require_same_recordings((FIRST_UNCUT + row["id"], row["source"]) for row in self.rows)
        self._public = PublicNames(upstream.root, lambda: (row | {"speaker": row["id"]} for row in self.rows))
        self._format_name = format_name
        self.unfit, self._notes = Counter[str](), Counter[str]()  # of those that have been read

    def fit_for(self, form: ConversationFormat) -> Iterator[Recording]:
        ids = [self._published(row["id"]) for row in self.rows]
        folded = Counter(map(str.lower, ids))
        for public_id, row in zip(ids, self.rows, strict=True):
            clashes = folded[public_id.lower()] > 1
            name = file_name_for(public_id, clashes=clashes)
            recording = Recording(name, None if clashes else public_id, row, self._conversation(row), self._published)
            if why := form.unfit(recording):
                self.unfit[why] += 1
            else:
                self._notes.update(filter(None, [form.caution(recording)]))
                yield recording

    def cautions(self) -> list[str]:
        found = [
            f"{self._format_name} leaves out {counted(count, 'recording')} {why}." for why, count in self.unfit.items()
        ]
        found += [note.format(counted(count, "recording")) for note, count in self._notes.items()]
        rejects = map(orjson.loads, self._data.read(REJECTED).splitlines())
        rejected = {row["source"] for row in rejects if row["reason"] != "excluded"}
        if lacking := rejected - {row["source"] for row in self.rows}:
            found.append(f"The export lacks {counted(len(lacking), 'recording')}. See {self._data.root / REJECTED}")
        return found

    def _published(self, name: str) -> str:
        row = self._public.applied_to({"speaker": name, "speaker_id": f"{hash_number(name):016x}"})
        return str(row["speaker"])

    def _conversation(self, row: dict[str, Any]) -> Conversation:
        file = row["files"][CONVERSATION]
        content = self._data.read(file["path"]) if (self._data.root / file["path"]).exists() else b""
        if hash_bytes(content) != file["checksum"]:
            raise self._upstream.damaged(file["path"])
        conversation = Conversation.from_array(np.array(content.decode()))
        return corrected(conversation, row["corrections"]) if "corrections" in row else conversation
