"""The settings that came after the first release, and the keys that earlier releases gave without them.

Each has the value that older directories were made with. It enters fingerprints like any other, and its default is free
to change.
"""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from preprocess.store.format.description import Made, MadeWith, output_key
from preprocess.store.format.output import Placement
from preprocess.util.hashing import hash_value


class Added(NamedTuple):
    release: str  # the first whose fingerprints hold the setting at that value
    owner: str  # a built-in stage's class, which stands for its subclasses too
    name: str
    value: Any


# Unlike the other rows, it is no setting, and it holds only for some texts: see readings.py.
ENGLISH_RULES = "english_rules"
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
    Added("0.2.0", "Pronunciations", ENGLISH_RULES, 1),
    Added("0.2.0", "Quality", "level_db", None),
    Added("0.2.0", "SpeakingRate", ENGLISH_RULES, 1),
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


def stage_values(code: str, rows: Sequence[Added] | None = None) -> dict[str, Any]:
    """For the stage with this code, which starts with the name of its built-in class."""
    return {row.name: row.value for row in rows or ADDED if row.owner == code.partition(" ")[0]}


def stage_settings(code: str) -> dict[str, Any]:
    return {name: value for name, value in stage_values(code).items() if name != ENGLISH_RULES}


class FormerKeys:
    """That release ``lacked`` some settings, and knew the ``unnamed`` stages without their classes.

    Tell it of each output after those that it is made from.
    """

    def __init__(self, lacked: Sequence[Added], unnamed: Container[str]) -> None:
        self._lacked = lacked
        self._unnamed = unnamed
        self.fingerprints: dict[str, str] = {}
        self.keys: dict[str, str] = {}

    def add(self, stage: str, made: Made, placement: Placement | None, *, packed: bool) -> None:
        name = made["output"][0]
        former = {**made, **self.made_with(made, made["code"])}
        if stage in self._unnamed:
            former["code"] = without_class(made["code"])
        self.fingerprints[name] = hash_value(former)
        self.keys[name] = output_key(self.fingerprints[name], placement, packed=packed)

    def made_with(self, today: MadeWith, code: str) -> MadeWith:
        return {
            "settings": self._without_added(today["settings"], code),
            "audio": self.audio(today["audio"]),
            "inputs": {name: self.fingerprints[name] for name in today["inputs"]},
        }

    def audio(self, today: dict[str, Any]) -> dict[str, Any]:
        return self._without_added(today, today.get("code", ""))

    def _without_added(self, settings: dict[str, Any], code: str) -> dict[str, Any]:
        """A setting at another value than the older one stays, and so matches no key of that release."""
        older = stage_values(code, self._lacked)
        return {name: value for name, value in settings.items() if (name, value) not in older.items()}


def of_each_release(unnamed: Container[str]) -> list[FormerKeys]:
    """Each earlier release lacked the rows from the next one's on."""
    releases = [row.release for row in ADDED]
    return [FormerKeys(ADDED[releases.index(release) :], unnamed) for release in dict.fromkeys(releases)]


def without_class(code: str) -> str:
    """The built-in class, its version and the hash of the user's module."""
    return " ".join(code.split()[:3])
