"""The keys under which an earlier release recorded what today's recipe asks for."""

from collections.abc import Container, Sequence
from typing import Any

from preprocess.store.format.description import Made, MadeWith
from preprocess.store.format.output import Placement
from preprocess.store.journal.keys import output_key
from preprocess.store.upgrade.added import Added, since_each_release, stage_values
from preprocess.util.hashing import hash_value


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
    return [FormerKeys(lacked, unnamed) for lacked in since_each_release()]


def without_class(code: str) -> str:
    """The built-in class, its version and the hash of the user's module."""
    return " ".join(code.split()[:3])
