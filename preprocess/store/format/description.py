"""The content of ``dataset.json``, and the keys by which the journal knows that something was made so.

The manual's page on the output says what each member means.
"""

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


class Described(TypedDict, total=False):
    """An output. A field has only the first three."""

    stage: str
    fingerprint: str
    made: Made
    dtype: str
    axes: list[str]
    rate: float | None
    durations: str
    stored: dict[str, Any]  # a ``Placement``


class Info(TypedDict, total=False):
    """It is empty for a folder that is not ours yet."""

    format: str
    format_version: int
    finished: bool
    grid: dict[str, Any]
    shaped_by: list[str]
    features: dict[str, Described]
    fields: dict[str, Described]
    uncut: list[str]
    fitted: dict[str, dict[str, Any]]
    splits: str
    roots: dict[str, Any]
    recipe: dict[str, Any]
    stage_audio: list[str]
    unnamed_stages: dict[str, str]
    clips: int
    files: list[str]
    packs: list[str]


def output_key(fingerprint: str, placement: Placement | None, *, packed: bool) -> str:
    return hash_value([fingerprint, placement, packed]) if placement else fingerprint


def pipeline_key(output_keys: Iterable[str], limits: tuple[float | None, float | None]) -> str:
    return hash_value([sorted(output_keys), limits])
