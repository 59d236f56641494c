"""The record that every corpus format yields."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from preprocess.corpus.files.path import Path

DEFAULT_SPEAKER = "default"
SPLITS = ("train", "valid", "test")
LISTED_FIELDS = ("id", "speaker", "text", "split")  # that every clip has before its audio is opened
# Stages may read these too, and the manifest has neither: the text of the recording that a segment was cut from, and
# the timed text of a whole recording.
RECORDING_TEXT, CUES = UNLISTED_FIELDS = "recording_text", "recording_cues"
TEXT_ORIGIN = "text_origin"  # "corpus", "corrected", or "model" where a recogniser gave any of the words
LANGUAGE_ORIGIN = "language_origin"  # only where it is "corrected"
CORRECTED, BY_MODEL = "corrected", "model"
LANGUAGE, WORD_TIMES = "language", "word_times"
HEARD, HEARD_CONFIDENCE = "heard", "heard_confidence"  # a recogniser's text, whatever the clip's own is
VARIANT_OF = "variant_of"  # in a variant's manifest row: its original's id
VARIANT_MARK = "@"  # in a variant's id: between the original's id and the variant's name
UNKNOWN = -1  # as a number of hidden clips


class Variant(NamedTuple):
    """What makes a clip a changed copy of another."""

    of: str  # the original's id
    stage: str
    key: str  # the hash of all that decides the change
    parent: "Item"  # the clip that the stage changes: the original, or another stage's variant of it
    given: tuple[str, ...]  # the fields that say what the stages have done


class Corrected(NamedTuple):
    """What a person's corrections say of a clip, besides what they have put in its other attributes."""

    fields: dict[str, Any]  # these also take the place of what stages write
    keep: bool  # whatever the ``keep`` rules say
    listed_speaker: str  # before any correction
    counts_as: str  # the corpus's speaker by whom it is filtered
    part_of: str | None = None  # the listed clip that it was split from

    def of(self, names: Container[str]) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name in names}


@dataclass(slots=True)
class Item:
    """One clip, as listed or as a stage adds it. A format fills in what it knows, and ``Corpus`` the rest."""

    source: str  # as listed, then the absolute path
    id: str = ""
    offset: float = 0.0
    duration: float | None = None  # None: to the end of the file
    # The duration may be only the file's rounded length, so a file that ends near it or before it is taken whole.
    rounded: bool = False
    channel: int | None = None
    speaker: str = ""
    text: str | None = None
    split: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    # The source's name within the corpus, without extension. Splits and shards hash it, so it survives a move.
    recording: str = ""
    # Other names that the file may have; the one that fits the listing as a whole is used.
    aliases: tuple[str, ...] = ()
    # The reject code and message of a clip that is ruled out before its audio is opened.
    problem: tuple[str, str] | None = None
    # Another id differs from this one only by letter case or by how accents are composed.
    clashes: bool = False
    # For a member of a container, such as a tar file: that file's name within the corpus. Shards hash it.
    container: str = ""
    # The split comes from a hash and not from the corpus, so this clip's segments may be given others.
    drawn: bool = False
    unlisted: dict[str, Any] | None = None  # any of ``UNLISTED_FIELDS``
    # Of a reject that tells of a damaged container: how many clips it stands for, which may be ``UNKNOWN``.
    hides: int | None = None
    corrected: Corrected | None = None
    variant: Variant | None = None
    # What stages read of it from outside the listing, by "stages.<name>". It is hashed like a field, and not listed.
    side_inputs: dict[str, Any] | None = None

    def get(self, name: str) -> Any:
        """One of ``LISTED_FIELDS``, ``UNLISTED_FIELDS`` or the corpus's own columns, or a side input, or None."""
        if self.side_inputs and name in self.side_inputs:
            return self.side_inputs[name]
        if self.unlisted and name in self.unlisted:
            return self.unlisted[name]
        return getattr(self, name) if name in LISTED_FIELDS else self.fields.get(name)

    def set(self, name: str, value: Any) -> None:
        if name in ("speaker", "text"):
            setattr(self, name, value)
        else:
            self.fields[name] = value


def bad_row(listing: Path, line: int | str, cause: str) -> Item:
    where = f"line {line}" if isinstance(line, int) else line
    message = f"{listing}, {where}: {cause}. Correct or remove the row."
    return Item(str(listing), f"{listing.name}:{line}", problem=("bad_row", message))


def unsupported(listing: object, name: str, source: str, cause: str) -> Item:
    message = f"{listing}: {name} {cause}. Write the audio to a file and list that file."
    return Item(source, name, problem=("unsupported_source", message))
