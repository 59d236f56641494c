"""One clip as a stage sees it."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples

T = TypeVar("T")


class Contents:
    """Where a clip fetches what it is asked for. This base holds only audio."""

    timing = 0.0, 1.0  # the clip's start in its source, and the seconds of the source for each of its own

    def __init__(self, waveform: Callable[[], Waveform]) -> None:
        self.waveform = waveform

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        waveform = self.waveform()
        yield waveform.at(waveform.sample_rate), waveform.sample_rate

    def channel_blocks(self) -> Iterator[tuple[Samples, int]]:
        return ((samples[None], rate) for samples, rate in self.blocks())

    def result(self, name: str) -> Any:
        """What another stage has made."""
        raise LookupError(name)

    def field(self, name: str) -> Any:
        """What the corpus lists."""
        return None

    def resumable(self, number: int, compute: Callable[[], Array]) -> Array:
        return compute()


class Clip:
    """A stage reaches only the features and fields that it declares, so its fingerprint covers all that it reads.

    Audio and stored features are fetched only when asked for.
    """

    def __init__(self, clip_id: str, source: str, grid: Grid, num_samples: int, contents: Contents) -> None:
        self.id = clip_id
        self.source = source
        self.grid = grid
        self.num_samples = num_samples
        self.num_frames = grid.frames(num_samples)
        self.seconds = num_samples / grid.sample_rate
        self._contents = contents
        self._shared: dict[Hashable, Any] = {}
        self._inputs: Sequence[str] = ()
        self._fields: Sequence[str] = ()
        self._fields_from_stages: Sequence[str] = ()

    def audio(self, sample_rate: int | None = None) -> Samples:
        """Read-only mono samples, as the audio stages have left them, by default at the grid's rate."""
        return self._contents.waveform().at(sample_rate or self.grid.sample_rate)

    @property
    def source_rate(self) -> int:
        """The rate at which ``audio`` is not resampled."""
        return self._contents.waveform().sample_rate

    @property
    def gain(self) -> float:
        """The factor by which ``audio`` was normalised, or turned down so as not to pass full scale."""
        return self._contents.waveform().gain

    def source_time(self, seconds: float) -> float:
        """Where a moment of this clip lies in its source file, whatever has trimmed the audio or changed its speed."""
        start, scale = self._contents.timing
        return start + seconds * scale

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        """The clip in pieces, each with its rate, which is ``source_rate``. Unless a stage changes it, it streams."""
        return self._contents.blocks()

    def channel_blocks(self) -> Iterator[tuple[Samples, int]]:
        """As ``blocks``, but (channels, n): the source's channels apart and unmended, where the clip is their mean.

        A clip that is one channel of its source, or whose audio a stage has changed, gives that as its only channel.
        """
        return self._contents.channel_blocks()

    def __getitem__(self, name: str) -> Array:
        """One of the stage's ``inputs``, read-only."""
        if name not in self._inputs:
            raise LookupError(f"the stage reads the feature {name!r}; add it to the stage's inputs")
        array: Array = self._contents.result(name).view()
        array.flags.writeable = False
        return array

    def field(self, name: str) -> Any:
        """One of the stage's ``fields``, or None if the clip has none."""
        if name not in self._fields:
            raise LookupError(f"the stage reads the field {name!r}; add it to the stage's fields")
        if name in self._fields_from_stages:
            return copy.deepcopy(self._contents.result(name))
        return self._contents.field(name)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all of this clip's stages that ask with the same ``key``."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: T = self._shared[key]
        return value

    def resumable(self, number: int, compute: Callable[[], Array]) -> Array:
        """For a device stage that streams: one numbered part of its result, which a killed run need not make again."""
        return self._contents.resumable(number, compute)


def opened_to(clip: Clip, inputs: Sequence[str], fields: Sequence[str], fields_from_stages: Sequence[str]) -> Clip:
    """The same clip, for a stage that declares these features and fields, some of which other stages make."""
    view = Clip.__new__(Clip)
    vars(view).update(vars(clip))  # as copy.copy does, in a tenth of its time
    view._inputs = inputs
    view._fields = fields
    view._fields_from_stages = fields_from_stages
    return view
