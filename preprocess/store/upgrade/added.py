"""The settings that came after the first release, each with the value that older directories were made with.

Such a setting enters fingerprints like any other, and its default is free to change.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class Added(NamedTuple):
    release: str  # the first whose fingerprints hold the setting at that value
    owner: str  # a built-in stage's class, which stands for its subclasses too
    name: str
    value: Any


# The oldest release comes first.
ADDED = (
    Added("0.2.0", "Audio", "remove_offset", False),
    Added("0.2.0", "Augment", "originals_only", True),
    Added("0.2.0", "Linear", "output", "linear"),
    Added("0.2.0", "PhoneIds", "edge_silence", False),
    Added("0.2.0", "Phones", "output", "phones"),
    Added("0.2.0", "Phones", "from_text", False),
    Added("0.2.0", "Pitch", "gate", False),
    Added("0.2.0", "Pitch", "guard", False),
    Added("0.2.0", "Pitch", "output", "pitch"),
    Added("0.2.0", "Quality", "level_db", None),
    Added("0.2.0", "Ssl", "speaker_model", None),
    Added("0.2.0", "Transcribe", "prompt", None),
    Added("0.2.0", "Transcribe", "retries", 0),
    Added("0.2.0", "Transcript", "prompt", None),
    Added("0.2.0", "Transcript", "retries", 0),
    Added("0.2.0", "World", "pitch", "pitch"),
    Added("0.2.0", "World", "output", "spectral_envelope"),
)
# The recipe's settings that are in no fingerprint.
UNHASHED = {"repair": False, "language": "auto"}


def since_each_release() -> Iterator[Sequence[Added]]:
    """For each earlier release, the rows that it lacked."""
    releases = [row.release for row in ADDED]
    return (ADDED[releases.index(release) :] for release in dict.fromkeys(releases))


def stage_values(code: str, rows: Sequence[Added] | None = None) -> dict[str, Any]:
    """For the stage with this code, which starts with the name of its built-in class."""
    return {row.name: row.value for row in rows or ADDED if row.owner == code.partition(" ")[0]}
