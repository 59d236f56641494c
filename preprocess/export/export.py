"""The way through an export: check, write each split in parts, write the index files, and tidy up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from preprocess.engine.result import Summary
from preprocess.engine.settings import ExportSettings
from preprocess.errors import DirectoryError, RunError, SettingsError
from preprocess.export.choice import format_of
from preprocess.export.clips import ExportedClip, ExportedClips
from preprocess.export.conversations import ConversationFormat, export_conversations
from preprocess.export.destination import Destination
from preprocess.export.format import ExportFormat, Show
from preprocess.export.limits import leave_out_unfit
from preprocess.store.format.info import PUBLISHED, REJECTED, allow_recorded_buckets, read_state
from preprocess.store.ownership.inputs import Inputs
from preprocess.store.ownership.places import place_at
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.hashing import hash_value
from preprocess.util.targets import source_of
from preprocess.util.wording import counted, some_of

STORING_AUDIO = "stages.audio._target_=preprocess.stages.Audio and stages.audio.write=true"
_TAR_PADDING = 10240  # bytes with which a part may end
_CHANGES_OF_SOUND = {"normalize", "remove_offset", "pad_seconds", "pad_multiple"}


def export(upstream: Upstream, settings: ExportSettings, show: Show) -> Summary:
    kind = format_of(settings)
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
    clips = ExportedClips(upstream, _filled_in(settings, kind), kind.needs_text, kind.encoding)
    if clips.cuts_sources and (stages := upstream.info.get("stage_audio")):
        if settings.channels == "source":
            raise SettingsError(f"{stages[0]} made the audio of {root}, which is mono. Leave out export.channels.")
        raise DirectoryError(
            f"{root} stores no audio, and its sources lack what {stages[0]} made of them. Run its recipe again with "
            f"{STORING_AUDIO}."
        )
    place = place_at(str(settings.path), Inputs(root))
    form, cautions = kind(clips, place.path), _cautions(clips, settings)
    if clips.splits:
        cautions += leave_out_unfit(form, settings)
    if not clips.splits:
        raise DirectoryError(f"{root} has no clip to export. {' '.join(cautions)}".strip())
    clips.require_same_recordings()
    if kind.needs_one_rate:
        clips.settle_on_one_rate()
    origins = root.resolve(), clips.folder_of_recordings
    destination = Destination(place, hash_value([clips.key, source_of(kind)]), origins)
    writer = _Writer(form, destination, settings.file_megabytes * 2**20, show)
    with destination.writing() as scratch, clips.reading():
        writer.write(scratch)
        upstream.require_still()
        cautions += destination.finish()
    splits = ", ".join(f"{len(rows):,} {name}" for name, rows in clips.splits.items())
    rate = f", at {clips.rate:,} Hz" if clips.rate else ""
    details = [f"Exported: {place.path} holds {writer.seconds / 3600:,.3f} h ({splits}) as {settings.format}{rate}."]
    if kind.has_fields:
        details.append(f"Its fields are: {', '.join(clips.fields.names)}.")
    if kind.has_fields and clips.fields.emails:
        details.append(
            f"Left out as e-mail addresses, unless export.fields names them: {some_of(clips.fields.emails)}."
        )
    details.append(form.how_to_read(writer.parts))
    if destination.removed:
        details.insert(0, f"Removed {counted(destination.removed, 'file')} of the earlier export.")
    counts: dict[str, Any] = {"done": writer.done, "reused": writer.reused, "hours": writer.seconds / 3600}
    return Summary("export", root, True, details=details, cautions=cautions + form.cautions, **counts)


def _filled_in(settings: ExportSettings, kind: type[ExportFormat]) -> ExportSettings:
    """With the format's own value for what the user has left open."""
    return replace(
        settings,
        audio=settings.audio or cast(Any, kind.default_audio),
        sample_rate=settings.sample_rate or kind.sample_rate,
        channels=settings.channels if kind.takes_channels else "mono",
        features=settings.features if kind.has_features else [],
    )


def _cautions(clips: ExportedClips, settings: ExportSettings) -> list[str]:
    cautions = []
    if failed := sum(read_state(clips.data.root / PUBLISHED).get("totals", {}).get("failed", {}).values()):
        cautions.append(f"The export lacks {counted(failed, 'clip')} that failed. See {clips.data.root / REJECTED}")
    stored_rate = clips.data.info["grid"]["sample_rate"]
    if not clips.cuts_sources and not settings.sample_rate and (clips.rate or 0) > stored_rate:
        cautions.append(
            f"The audio is stored at {stored_rate:,} Hz, so the export lacks what the recordings have above "
            f"{stored_rate // 2:,} Hz. To keep that, run the recipe with sample_rate={clips.rate}."
        )
    if clips.without_text:
        cautions.append(
            f"{settings.format} needs text, so it leaves out {counted(clips.without_text, 'clip')} with none. "
            "+recipe=voice transcribes them."
        )
    # Where audio is stored, the sources are cut only for the sake of their channels.
    for_channels = "audio" in clips.data.features and settings.channels == "source"
    remedy = "leave out export.channels" if for_channels else f"run the recipe with {STORING_AUDIO}"
    if clips.without_audio:
        cautions.append(
            f"The audio is cut from the sources, so the export leaves out {counted(clips.without_audio, 'variant')}. "
            f"To have them, {remedy}, or export features alone with export.audio=none."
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
            f"the features were made from, {remedy}."
        )
    return cautions


class _Writer:
    def __init__(self, form: ExportFormat, destination: Destination, most_bytes: float, show: Show) -> None:
        self._form, self._clips, self._destination = form, form.clips, destination
        self._most_bytes, self._show = most_bytes - _TAR_PADDING, show
        self._total = sum(map(len, self._clips.splits.values()))
        self._waiting: dict[int, ExportedClip] = {}  # the clip that did not fit its part, by its row
        self.parts: dict[str, int] = {}  # how many each split has
        self.done = self.reused = 0
        self.seconds = self._seconds_done = 0.0

    def write(self, scratch: Path) -> None:
        self._show_progress()
        sounds = {split: self._write_split(split, rows, scratch) for split, rows in self._clips.splits.items()}
        self._destination.put_index(self._form.index_files(sounds))

    def _write_split(self, split: str, rows: Sequence[int], scratch: Path) -> list[list[int]]:
        """Gives each clip's rate, length and channels."""
        sounds: list[list[int]] = []
        number = 0
        while len(sounds) < len(rows):
            part = f"{split}-{number:05d}"
            if notes := self._destination.finished_part(part, len(sounds)):
                self.reused += len(notes["sounds"])
                self._show_progress()
            else:
                notes = {"start": len(sounds), "sounds": [], "seconds": 0.0}
                files = self._form.write_part(part, self._clips_of_part(rows, notes), scratch)
                self._destination.put_part(part, files, notes)
            sounds += notes["sounds"]
            self.seconds += notes["seconds"]
            number += 1
        self.parts[split] = number
        return sounds

    def _clips_of_part(self, rows: Sequence[int], notes: dict[str, Any]) -> Iterator[ExportedClip]:
        """As many as fit, and at least one. They are counted in ``notes``."""
        size = 0
        for place in range(notes["start"], len(rows))[: self._form.clips_in_part]:
            clip = self._waiting.pop(rows[place], None) or self._clips.load(rows[place])
            size += self._form.size_of(clip)
            if size > self._most_bytes and notes["sounds"]:
                self._waiting = {rows[place]: clip}
                return
            sound = clip.sound
            notes["sounds"].append([sound.sample_rate, sound.num_samples, sound.channels] if sound else [])
            notes["seconds"] += clip.fields["duration"]
            self.done += 1
            self._seconds_done += clip.fields["duration"]
            self._show_progress()
            yield clip

    def _show_progress(self) -> None:
        count = f"exporting: {self.done + self.reused:,}/{self._total:,} clips"
        self._show(count, self.done / max(self._total - self.reused, 1), self._seconds_done / 3600)
