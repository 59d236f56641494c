"""One clip as a stage sees it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from preprocess.audio.waveform import Waveform
from preprocess.dsp.grid import Grid
from preprocess.dsp.types import Array, Samples

T = TypeVar("T")


@dataclass
class Material:
    """What the stages of one clip share. Audio and stored features are fetched only when asked for."""

    id: str
    grid: Grid
    num_samples: int
    waveform: Callable[[], Waveform]
    blocks: Callable[[], Iterator[tuple[Samples, int]]]
    feature: Callable[[str], Array]
    field_value: Callable[[str], Any]
    shared: dict[Hashable, Any] = field(default_factory=dict)


class Clip:
    """A stage reaches only the features and fields that it declares, so its fingerprint covers all that it reads."""

    def __init__(self, material: Material, inputs: Sequence[str], fields: Sequence[str]) -> None:
        self._material, self._inputs, self._fields = material, inputs, fields
        self.id, self.grid, self.num_samples = material.id, material.grid, material.num_samples
        self.num_frames = self.grid.frames(self.num_samples)

    def audio(self, sample_rate: int | None = None) -> Samples:
        """Read-only mono samples, trimmed and scaled as the recipe says, by default at the grid's rate."""
        return self._material.waveform().at(sample_rate or self.grid.sample_rate)

    def blocks(self) -> Iterator[tuple[Samples, int]]:
        """The clip in pieces, each with its rate, which is the source's. Unless it is trimmed or scaled, it streams."""
        return self._material.blocks()

    def __getitem__(self, name: str) -> Array:
        """One of the stage's ``inputs``, read-only."""
        if name not in self._inputs:
            raise LookupError(f"the stage reads the feature {name!r}; add it to the stage's inputs")
        array = self._material.feature(name).view()
        array.flags.writeable = False
        return array

    def field(self, name: str) -> Any:
        """One of the stage's ``fields``, or None if the clip has none."""
        if name not in self._fields:
            raise LookupError(f"the stage reads the field {name!r}; add it to the stage's fields")
        return self._material.field_value(name)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all of this clip's stages that ask with the same ``key``."""
        if key not in self._material.shared:
            self._material.shared[key] = compute()
        value: T = self._material.shared[key]
        return value
