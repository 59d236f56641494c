"""The hashes by which the journal knows how something was made."""

from collections.abc import Iterable

from preprocess.store.format.output import Placement
from preprocess.util.hashing import hash_value


def output_key(fingerprint: str, placement: Placement | None, *, packed: bool) -> str:
    return hash_value([fingerprint, placement, packed]) if placement else fingerprint


def pipeline_key(output_keys: Iterable[str], limits: tuple[float | None, float | None]) -> str:
    return hash_value([sorted(output_keys), limits])
