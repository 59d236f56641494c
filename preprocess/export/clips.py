"""The clips of a directory as every format needs them: a name, plain fields, audio as a file's bytes, and features."""

import contextlib
import io
import math
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from preprocess._version import __version__
from preprocess.audio.file import AudioFile
from preprocess.audio.load import read_window
from preprocess.audio.repair import Repair, gain_to_fit
from preprocess.audio.resample import resample
from preprocess.corpus.item import SPLITS, VARIANT_OF
from preprocess.dsp.level import peak
from preprocess.dsp.types import Array, Samples
from preprocess.engine.settings import ExportSettings
from preprocess.errors import ClipError, DirectoryError, SettingsError
from preprocess.export.fields import Fields
from preprocess.export.private import PublicNames
from preprocess.io.addresses import is_address
from preprocess.io.wav import decode_wav, encode_wav
from preprocess.store.compact import RowsOnDisk
from preprocess.store.directory import Directory
from preprocess.store.format.info import MANIFEST, SEGMENTS
from preprocess.store.journal.journal import Journal
from preprocess.store.provenance.command import rerun_command
from preprocess.store.provenance.upstream import Upstream
from preprocess.util.hashing import hash_bytes, hash_number, hash_value
from preprocess.util.interrupts import signals_held

_PLAIN_ID = re.compile(r"[A-Za-z0-9]+([_/-][A-Za-z0-9]+)*")
_LONGEST_NAME = 100  # characters, with room for a speaker's name before it
_MOST_CHANNELS = 8  # that FLAC holds
_PROBED_CLIPS = 200  # whose sources decide the commonest rate


@dataclass
class Sound:
    data: bytes  # of a whole file
    sample_rate: int
    num_samples: int
    channels: int


@dataclass
class ExportedClip:
    name: str  # for its files, and as its key
    fields: dict[str, Any]
    sound: Sound | None = None
    features: dict[str, Array] = field(default_factory=dict)


def file_name_for(text: str, *, clashes: bool = False) -> str:
    """ASCII with no dot, space or slash, which no other text gives. "ann/1" becomes "ann__1"."""
    if _PLAIN_ID.fullmatch(text) and len(text) <= _LONGEST_NAME and not clashes:
        return text.replace("/", "__")
    ascii_only = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = "_".join(re.findall(r"[A-Za-z0-9]+", ascii_only))[: _LONGEST_NAME - 20]
    return f"{words or 'x'}___{hash_number(text):016x}"


class ExportedClips:
    """Stored audio is used if there is any, and else the sources are cut.

    ``settings`` are filled in with the format's own. ``encoding`` is None for that of the stored audio.
    """

    def __init__(self, upstream: Upstream, settings: ExportSettings, needs_text: bool, encoding: str | None) -> None:
        upstream.require_clips()
        for name in {MANIFEST, upstream.listing}:
            upstream.require_as_written(name)
        self._upstream, self._settings, self._encoding = upstream, settings, encoding
        self.audio, self.rate = str(settings.audio), settings.sample_rate
        self.data = data = Directory(upstream.root, upstream.info, on_disk=True)
        self.lists_segments = upstream.listing == SEGMENTS
        self._segments = RowsOnDisk(data.root / SEGMENTS) if self.lists_segments else None
        self.features = self._checked(settings.features)
        # Stored audio is mono.
        lacks_audio = self.lists_segments or "audio" not in data.features or settings.channels == "source"
        self.cuts_sources = self.audio != "none" and lacks_audio
        is_music = data.info["recipe"]["corpus"].get("speech") is False
        self._keeps_channels = settings.channels == "source" or (settings.channels is None and is_music)
        self.splits = {name: array("q") for name in SPLITS}  # the rows' numbers
        self.speakers: set[str] = set()
        self.without_text = self.without_audio = 0
        self.folder_of_recordings: str = self.row(0)["source"]  # the deepest that holds them all
        self.public = PublicNames(data.root, self._rows)
        self.fields = Fields(self._rows(), settings.fields)
        self._clashing = self._sort_into_splits(needs_text)
        self._journal: Journal | None = None
        self._file: AudioFile | None = None

    def _checked(self, features: Sequence[str] | None) -> list[str]:
        if self.lists_segments and features:
            raise SettingsError(f"{self.data.root} lists segments, which have no features. Leave out export.features.")
        if features is None:
            features = () if self.lists_segments else list(self.data.features)
        for name in features:
            self.data.feature(name)  # refuses an unknown name
        return [name for name in dict.fromkeys(features) if name != "audio"]

    def _sort_into_splits(self, needs_text: bool) -> set[int]:
        """Gives the hashes of the ids that a disk which ignores letter case would take for one."""
        folded = array("Q")
        for index, row in enumerate(map(self.public.applied_to, self._rows())):
            while not row["source"].startswith(f"{self.folder_of_recordings}/") and self.folder_of_recordings:
                self.folder_of_recordings = self.folder_of_recordings.rpartition("/")[0]
            if self.cuts_sources and VARIANT_OF in row:
                self.without_audio += 1
            elif needs_text and not (row["text"] or "").strip():
                self.without_text += 1
            else:
                self.splits[row["split"]].append(index)
                self.speakers.add(row["speaker"])
                folded.append(hash_number(row["id"].lower()))
        self.splits = {name: rows for name, rows in self.splits.items() if rows}
        hashes, counts = np.unique(np.array(folded, np.uint64), return_counts=True)
        return set(hashes[counts > 1].tolist())

    def row(self, index: int) -> dict[str, Any]:
        if self._segments is None:
            return self.data.row(index)
        row = self._segments[index]
        return {"text": None, "speaker_id": self.data.speakers[row["speaker"]]} | row

    def _rows(self) -> Iterator[dict[str, Any]]:
        return map(self.row, range(len(self.data if self._segments is None else self._segments)))

    def _outline(self, index: int) -> dict[str, Any]:
        """A clip's fields as far as they are known without reading its audio."""
        row = self.row(index)
        if self.cuts_sources or self.lists_segments:
            return self.fields_of(row, row["duration"])
        return self.fields_of(row, row["num_samples"] / self.data.info["grid"]["sample_rate"])

    def fields_in(self, split: str) -> Iterator[dict[str, Any]]:
        return map(self._outline, self.splits.get(split, ()))

    def commonest(self, value_of: Callable[[Mapping[str, Any]], str]) -> str:
        """By the seconds of the training clips, or of the next split if there are none."""
        seconds = defaultdict[str, float](float)
        for fields in self.fields_in(next(iter(self.splits))):
            seconds[value_of(fields)] += fields["duration"]
        return max(seconds, key=seconds.__getitem__)

    def keep_only(self, holds: Callable[[Mapping[str, Any]], bool]) -> list[float]:
        """Gives the seconds of each clip that is left out."""
        splits, lost = defaultdict[str, "array[int]"](lambda: array("q")), []
        self.speakers = set()
        for split, indices in self.splits.items():
            for index, fields in zip(indices, self.fields_in(split), strict=True):
                if holds(fields):
                    splits[split].append(index)
                    self.speakers.add(fields["speaker"])
                else:
                    lost.append(fields["duration"])
        self.splits = dict(splits)
        return lost

    @cached_property
    def key(self) -> str:
        """The hash of all that decides the files. Take it once the clips and the rate are settled."""
        chosen = vars(self._settings) | {"path": None, "sample_rate": self.rate}
        rows = [hash_bytes(indices.tobytes()) for indices in self.splits.values()]
        return hash_value([__version__, self._upstream.state, chosen, rows, sorted(self.public.folders)])

    def require_same_recordings(self) -> None:
        """A bucket is asked only if the audio must come from there."""
        rows = (row for row in self._rows() if self.cuts_sources or not is_address(row["source"]))
        self._upstream.require_same_recordings((row["id"], row["source"]) for row in rows)

    def sample(self, count: int) -> list[dict[str, Any]]:
        """The rows of at most that many clips, from all through each split."""
        step = math.ceil(sum(map(len, self.splits.values())) / count)
        return [self.row(index) for rows in self.splits.values() for index in rows[::step]]

    def settle_on_one_rate(self) -> None:
        """Stored audio has one already. Of the sources' rates the commonest is taken, and of equals the highest."""
        if self.rate or not self.cuts_sources:
            return
        rates = Counter[int]()
        for source, clips in Counter(row["source"] for row in self.sample(_PROBED_CLIPS)).items():
            with contextlib.suppress(ClipError), AudioFile(source) as file:  # cutting it will report the fault
                rates[file.sample_rate] += clips
        self.rate = max(rates, key=lambda rate: (rates[rate], rate), default=None)

    def fields_of(
        self, row: dict[str, Any], seconds: float, rate: int | None = None, channels: int = 1
    ) -> dict[str, Any]:
        return self.fields.of(self.public.applied_to(row), seconds, rate, channels)

    def name_for(self, exported_id: str) -> str:
        return file_name_for(exported_id, clashes=hash_number(exported_id.lower()) in self._clashing)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with Journal(self.data.root) as self._journal:
            try:
                yield
            finally:
                self._close_file()

    def load(self, index: int) -> ExportedClip:
        row, sound = self.row(index), None
        if self.audio != "none":
            sound = self._cut(row) if self.cuts_sources else self._stored_audio(index, row)
        if sound:
            fields = self.fields_of(row, sound.num_samples / sound.sample_rate, sound.sample_rate, sound.channels)
        else:
            fields = self._outline(index)
        features = {name: self._stored(index, name, row) for name in self.features}
        return ExportedClip(self.name_for(fields["id"]), fields, sound, features)

    def _stored(self, index: int, name: str, row: dict[str, Any]) -> Array:
        """The journal has its checksum, unless the directory was copied without one."""
        entry = self._journal.get(row["id"]) if self._journal else None
        with contextlib.suppress(DirectoryError):
            raw = self.data.raw(index, name, row)
            if entry is None or (name in entry.outputs and entry.outputs[name].checksum == hash_bytes(raw)):
                values = self.data.decode(raw, name, row)
                if name != "audio" or len(values) == row["num_samples"]:
                    return values
        raise self._upstream.damaged(self.data.path(row, name))

    def _stored_audio(self, index: int, row: dict[str, Any]) -> Sound:
        rate, encoding = self.data.info["grid"]["sample_rate"], self.data.features["audio"].placement.dtype
        samples = resample(self._stored(index, "audio", row), rate, self.rate or rate)
        return self._encoded(samples, self.rate or rate, self._encoding or encoding)

    def _cut(self, row: dict[str, Any]) -> Sound:
        """The file stays open, so that the segments of one recording cost one decode."""
        try:
            if not self._file or self._file.path != row["source"]:
                self._close_file()
                self._file = AudioFile(row["source"])
                # It may have been replaced since the export began.
                self._upstream.require_same_recordings([(row["id"], row["source"])], self._journal)
            rate = self.rate or self._file.sample_rate
            start = round(row["offset"] * rate)
            count = max(round(row["duration"] * rate), 1)
            repair, channels = Repair.of(row), self._file.channels
            if not self._keeps_channels or repair.channel is not None or channels > _MOST_CHANNELS:
                channels = 1
            samples = read_window(self._file, rate, start, count, channels, repair.channel)
            return self._encoded(_levelled(samples, repair), rate, "pcm16")
        except ClipError as error:
            raise DirectoryError(
                f"The audio of {row['id']} cannot be cut from its source. {error} Or bring the directory up to date, "
                f"and then export again: {rerun_command(self.data.root, self.data.info)}"
            ) from None

    def _encoded(self, samples: Samples, rate: int, encoding: str) -> Sound:
        import soundfile

        channels, length = np.atleast_2d(samples).shape
        if self.audio == "wav":
            return Sound(encode_wav(samples, rate, encoding), rate, length, channels)
        encoding = "pcm16" if encoding == "pcm16" else "pcm24"
        # Whole numbers, since libsndfile would scale floats by another factor than it reads them with.
        levels = (decode_wav(encode_wav(samples, rate, encoding)).astype(np.float64) * 2**31).astype(np.int32)
        file = io.BytesIO()
        with signals_held():
            soundfile.write(file, levels, rate, f"PCM_{encoding[3:]}", format="FLAC")
        return Sound(file.getvalue(), rate, length, channels)

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _levelled(samples: Samples, repair: Repair) -> Samples:
    """``repair`` was found on the mean of the channels. Each has an offset of its own, and may peak above the mean."""
    if samples.ndim == 1:
        return repair.level(samples)
    if repair.removed_offset:
        samples = samples - samples.mean(axis=1, keepdims=True)
    return samples * np.float32(gain_to_fit(peak(samples)))
