"""What a decoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from preprocess.dsp.types import Samples


class Decoder(ABC):
    """One open file. ``claimed`` is the length in samples that its header states, where it has one to trust."""

    path: str
    sample_rate: int
    channels: int
    claimed: int | None
    # Whether ``claimed`` is the decoded length to the sample, so that nothing need be decoded to know it.
    exact: bool
    # Whether ``blocks`` can begin near ``start`` rather than at 0.
    seekable: bool
    # (sample, byte) pairs at which decoding can begin, and last the length. A whole pass leaves them for later seeks.
    # With the length alone, the file must be decoded from its start.
    marks: Sequence[Sequence[int]] = ()
    # Which of how many audio tracks is decoded, from 0.
    track, tracks = 0, 1
    # Position -> samples of silence that stand for a jump in the timestamps, as far as the file has been decoded.
    gaps: Mapping[int, int] = {}

    @abstractmethod
    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[int, Samples]]:
        """Yield (position, (channels, n) samples) from ``start`` or before, to ``stop`` or on to the end."""

    @abstractmethod
    def close(self) -> None: ...
