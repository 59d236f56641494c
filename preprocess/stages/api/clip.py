"""One clip as a stage sees it."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples

T = TypeVar("T")


class Clip:
    """A stage reaches only the features and fields that it declares, so its fingerprint covers all that it reads.

    Audio and stored features are fetched only when asked for. ``result`` gives what another stage has made, and
    ``field`` what the corpus lists.
    """

    def __init__(
        self,
        clip_id: str,
        source: str,
        grid: Grid,
        num_samples: int,
        *,
        waveform: Callable[[], Waveform],
        blocks: Callable[[], Iterator[tuple[Samples, int]]],
        result: Callable[[str], Any],
        field: Callable[[str], Any],
        resumable: Callable[[int, Callable[[], Array]], Array] | None = None,
    ) -> None:
        self._resumable = resumable
        self.id, self.source, self.grid, self.num_samples = clip_id, source, grid, num_samples
        self.num_frames, self.seconds = grid.frames(num_samples), num_samples / grid.sample_rate
        self._waveform, self._blocks, self._result, self._field = waveform, blocks, result, field
        self._shared: dict[Hashable, Any] = {}
        self._inputs: Sequence[str] = ()
        self._fields: Sequence[str] = ()
        self._fields_from_stages: Sequence[str] = ()

    def audio(self, sample_rate: int | None = None) -> Samples:
        """Read-only mono samples, trimmed and scaled as the recipe says, by default at the grid's rate."""
        return self._waveform().at(sample_rate or self.grid.sample_rate)

    @property
    def source_rate(self) -> int:
        """The rate at which ``audio`` is not resampled."""
        return self._waveform().source_rate

    @property
    def attenuation(self) -> float:
        """The factor by which ``audio`` was turned down so as not to pass full scale. For most clips it is 1."""
        return self._waveform().attenuation

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        """The clip in pieces, each with its rate, which is the source's. Unless it is trimmed or scaled, it streams."""
        return self._blocks()

    def __getitem__(self, name: str) -> Array:
        """One of the stage's ``inputs``, read-only."""
        if name not in self._inputs:
            raise LookupError(f"the stage reads the feature {name!r}; add it to the stage's inputs")
        array: Array = self._result(name).view()
        array.flags.writeable = False
        return array

    def field(self, name: str) -> Any:
        """One of the stage's ``fields``, or None if the clip has none."""
        if name not in self._fields:
            raise LookupError(f"the stage reads the field {name!r}; add it to the stage's fields")
        return copy.deepcopy(self._result(name)) if name in self._fields_from_stages else self._field(name)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all of this clip's stages that ask with the same ``key``."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: T = self._shared[key]
        return value

    def resumable(self, number: int, compute: Callable[[], Array]) -> Array:
        """For a device stage that streams: one numbered part of its result, which a killed run need not make again."""
        return self._resumable(number, compute) if self._resumable else compute()


def opened_to(clip: Clip, inputs: Sequence[str], fields: Sequence[str], fields_from_stages: Sequence[str]) -> Clip:
    """The same clip, for a stage that declares these features and fields, some of which other stages make."""
    view = Clip.__new__(Clip)
    vars(view).update(vars(clip))  # as copy.copy does, in a tenth of its time
    view._inputs, view._fields, view._fields_from_stages = inputs, fields, fields_from_stages
    return view
