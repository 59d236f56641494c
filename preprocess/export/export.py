"""The way through an export: check, write each split in parts, write the index files, and tidy up."""

import importlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from preprocess._version import __version__
from preprocess.engine.result import Summary
from preprocess.engine.settings import ExportFormatName, ExportSettings
from preprocess.errors import DirectoryError, RunError, SettingsError
from preprocess.export.clips import ExportedClip, ExportedClips
from preprocess.export.conversations import ConversationFormat, export_conversations
from preprocess.export.destination import Destination
from preprocess.export.format import ExportFormat, LooseAudio
from preprocess.io import addresses
from preprocess.store.format.info import PUBLISHED, REJECTED, allow_recorded_buckets, read_state
from preprocess.store.ownership.inputs import Inputs
from preprocess.store.ownership.places import is_hub_repository, place_at
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.hashing import hash_bytes, hash_value
from preprocess.util.paths import absolute
from preprocess.util.wording import counted, some_of

Show = Callable[[str, float, float], None]  # a count in words, the share that is done, and the hours written
_TAR_PADDING = 10240  # bytes with which a part may end
_CHANGES_OF_SOUND = {"normalize", "remove_offset", "pad_seconds", "pad_multiple"}


def export(root: Path, settings: ExportSettings, show: Show) -> Summary:
    kind = _format_of(settings)
    upstream = Upstream(root)
    try:
        allow_recorded_buckets(upstream.info)
        if issubclass(kind, ConversationFormat):
            return export_conversations(upstream, kind, settings, show)
        return _export(upstream, kind, settings, show)
    except OSError as error:
        raise RunError(
            f"{settings.path} cannot be written: {error.strerror or error}. Mend that and run again; the parts that "
            "are finished are kept."
        ) from None
    except DirectoryError:
        upstream.require_still()  # which would be the cause
        raise


def _export(upstream: Upstream, kind: type[ExportFormat], settings: ExportSettings, show: Show) -> Summary:
    root = upstream.root
    audio = settings.audio or kind.default_audio
    wanted = settings.features if kind.has_features else []
    clips = ExportedClips(
        upstream, audio, settings.sample_rate, wanted, settings.fields, kind.needs_text, kind.encoding
    )
    if clips.cuts_sources and (stages := upstream.info.get("stage_audio")):
        raise DirectoryError(
            f"{root} stores no audio, and its sources lack what {stages[0]} made of them. Run its recipe again with "
            "stages.audio._target_=preprocess.stages.Audio and stages.audio.write=true."
        )
    cautions = _cautions(clips, settings)
    if not clips.splits:
        raise DirectoryError(f"{root} has no clip to export. {' '.join(cautions)}".strip())
    clips.require_same_recordings()
    if kind.needs_one_rate:
        clips.settle_on_one_rate()
    chosen = [settings.format, audio, clips.rate, settings.file_megabytes, clips.features, clips.fields.names]
    key = hash_value([__version__, upstream.state, *chosen, sorted(clips.public.folders)])
    origins = [hash_bytes(os.fsencode(x)) for x in (root.resolve(), clips.folder_of_recordings)]
    place = place_at(str(settings.path), Inputs(root))
    destination = Destination(place, key, origins)
    writer = _Writer(kind(clips, place.path), destination, settings.file_megabytes * 2**20, show)
    with destination.writing() as scratch, clips.reading():
        writer.write(scratch)
        upstream.require_still()
        if left := destination.finish():
            cautions.append(f"An earlier export wrote {some_of(left)}. They have been changed since, and so stay.")
    splits = ", ".join(f"{len(rows):,} {name}" for name, rows in clips.splits.items())
    rate = f", at {clips.rate:,} Hz" if clips.rate else ""
    details = [f"Exported: {place.path} holds {writer.seconds / 3600:,.3f} h ({splits}) as {settings.format}{rate}."]
    if kind.has_fields:
        details.append(f"Its fields are: {', '.join(clips.fields.names)}.")
    if kind.has_fields and clips.fields.emails:
        details.append(
            f"Left out as e-mail addresses, unless export.fields names them: {some_of(clips.fields.emails)}."
        )
    details.append(writer.format.how_to_read(writer.parts))
    if destination.removed:
        details.insert(0, f"Removed {counted(destination.removed, 'file')} of the earlier export.")
    counts: dict[str, Any] = {"done": writer.done, "reused": writer.reused, "hours": writer.seconds / 3600}
    return Summary("export", root, True, details=details, cautions=cautions + writer.format.cautions, **counts)


def _format_of(settings: ExportSettings) -> type[ExportFormat | ConversationFormat]:
    if settings.format is None or settings.path is None:
        names = ", ".join(get_args(ExportFormatName))
        raise SettingsError(f"action=export needs export.path, and export.format, which is one of {names}.")
    module = importlib.import_module(f"{__package__}.formats.{settings.format}")
    kind: type[ExportFormat | ConversationFormat] = module.FORMAT
    if issubclass(kind, ConversationFormat):
        kind.require_usable(settings)
        return kind
    if settings.audio not in (None, *kind.audio_choices):
        raise SettingsError(
            f"With export.format={settings.format}, export.audio must be {' or '.join(kind.audio_choices)}."
        )
    if settings.features and not kind.has_features:
        raise SettingsError(f"export.format={settings.format} holds no features. Use parquet or webdataset for those.")
    if settings.fields is not None and not kind.has_fields:
        raise SettingsError(f"export.format={settings.format} holds no fields. Leave out export.fields.")
    asks_for_audio = settings.sample_rate or "audio" in (settings.features or ())
    if settings.audio == "none" and asks_for_audio:
        raise SettingsError("export.audio=none leaves out the audio that another export setting is for. Drop one.")
    _require_readable_at(settings.path, kind, settings.format)
    kind.require_installed()
    return kind


def _require_readable_at(path: str, kind: type[ExportFormat], name: str) -> None:
    local = addresses.local_path(path)
    if local is None and kind.needs_a_disk:
        raise SettingsError(
            f"The lists of export.format={name} name files on a disk, so its reader could not open {path}. Export to "
            "the disk that the trainer reads, or fill the bucket with export.format=parquet or webdataset."
        )
    if is_hub_repository(path) and issubclass(kind, LooseAudio):
        raise SettingsError(
            f"export.format={name} has a file for each clip, and the hub takes only 10,000 files in a folder. Use "
            "export.format=parquet or webdataset."
        )
    whole = path if local is None else Path(absolute(local)).as_posix()
    if misread := re.search(kind.misread_in_a_path, whole):
        raise SettingsError(
            f"The reader of export.format={name} would misread the {misread[0]!r} in {whole}. Give export.path a "
            "folder without it."
        )


def _cautions(clips: ExportedClips, settings: ExportSettings) -> list[str]:
    cautions = []
    if failed := sum(read_state(clips.data.root / PUBLISHED).get("totals", {}).get("failed", {}).values()):
        cautions.append(f"The export lacks {counted(failed, 'clip')} that failed. See {clips.data.root / REJECTED}")
    if clips.without_text:
        cautions.append(
            f"{settings.format} needs text, so it leaves out {counted(clips.without_text, 'clip')} with none."
        )
    if clips.without_audio:
        cautions.append(
            f"The recipe stores no audio, so the export leaves out {counted(clips.without_audio, 'variant')}. Add "
            "stages.audio._target_=preprocess.stages.Audio to the recipe, or export features alone with "
            "export.audio=none."
        )
    if clips.lists_segments and len(clips.data.features) > 1:
        cautions.append(
            "The export holds the segments, and no features, since those are of the whole recordings. For features "
            "of the segments, run the recipe with stages.slice._target_=preprocess.stages.Cut"
        )
    shaping = [feature["made"]["audio"] for feature in clips.data.info["features"].values()]
    changes = {name for audio in shaping for name in audio} & _CHANGES_OF_SOUND
    if clips.cuts_sources and changes:
        cautions.append(
            f"The audio is cut from the sources, and lacks the recipe's {', '.join(sorted(changes))}. To export what "
            "the features were made from, run the recipe with stages.audio.write=true."
        )
    return cautions


class _Writer:
    def __init__(self, format: ExportFormat, destination: Destination, most_bytes: float, show: Show) -> None:
        self.format, self._clips, self._destination = format, format.clips, destination
        self._most_bytes, self._show = most_bytes - _TAR_PADDING, show
        self._total = sum(map(len, self._clips.splits.values()))
        self._waiting: dict[int, ExportedClip] = {}  # the clip that did not fit its part, by its row
        self.parts: dict[str, int] = {}  # how many each split has
        self.done = self.reused = 0
        self.seconds = self._seconds_done = 0.0

    def write(self, scratch: Path) -> None:
        self._show(f"exporting: 0/{self._total:,} clips", 0.0, 0.0)
        sounds = {split: self._write_split(split, rows, scratch) for split, rows in self._clips.splits.items()}
        files = {}
        for number, (name, content) in enumerate(self.format.index_files(sounds)):
            files[name] = scratch / f"index{number}"
            with open(files[name], "wb") as file:
                file.writelines(content)
        self._destination.put_part("index", files, {})

    def _write_split(self, split: str, rows: Sequence[int], scratch: Path) -> list[list[int]]:
        """Gives each clip's rate and length."""
        sounds: list[list[int]] = []
        number = 0
        while len(sounds) < len(rows):
            part = f"{split}-{number:05d}"
            if notes := self._destination.finished_part(part, len(sounds)):
                self.reused += len(notes["sounds"])
            else:
                notes = {"start": len(sounds), "sounds": [], "seconds": 0.0}
                files = self.format.write_part(part, self._clips_of_part(rows, notes), scratch)
                self._destination.put_part(part, files, notes)
            sounds += notes["sounds"]
            self.seconds += notes["seconds"]
            number += 1
        self.parts[split] = number
        return sounds

    def _clips_of_part(self, rows: Sequence[int], notes: dict[str, Any]) -> Iterator[ExportedClip]:
        """As many as fit, and at least one. They are counted in ``notes``."""
        size = 0
        for place in range(notes["start"], len(rows))[: self.format.clips_in_part]:
            clip = self._waiting.pop(rows[place], None) or self._clips.load(rows[place])
            size += self.format.size_of(clip)
            if size > self._most_bytes and notes["sounds"]:
                self._waiting = {rows[place]: clip}
                return
            notes["sounds"].append([clip.sound.sample_rate, clip.sound.num_samples] if clip.sound else [])
            notes["seconds"] += clip.fields["duration"]
            self.done += 1
            self._seconds_done += clip.fields["duration"]
            count = f"exporting: {self.done + self.reused:,}/{self._total:,} clips"
            self._show(count, self.done / (self._total - self.reused), self._seconds_done / 3600)
            yield clip
