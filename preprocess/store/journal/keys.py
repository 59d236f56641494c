"""The hashes by which the journal knows how something was made."""

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

from preprocess.store.format.output import Placement
from preprocess.util.hashing import hash_value


class MadeWith(TypedDict):
    settings: dict[str, Any]  # the grid's and the stage's
    audio: dict[str, Any]  # the decoder's version, and the code and settings of the stages that change the audio
    inputs: dict[str, str]  # their fingerprints


class Made(MadeWith):
    """All that decides an output's values, but for the clip itself. Its hash is the output's fingerprint."""

    code: str
    output: list[str]  # its name and dtype
    fitted: NotRequired[str | None]  # the checksum of the stage's fitted file
    rounded_to: NotRequired[str]


def output_key(fingerprint: str, placement: Placement | None, *, packed: bool) -> str:
    return hash_value([fingerprint, placement, packed]) if placement else fingerprint


def pipeline_key(output_keys: Iterable[str], limits: tuple[float | None, float | None]) -> str:
    return hash_value([sorted(output_keys), limits])
