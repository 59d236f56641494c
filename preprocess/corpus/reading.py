"""How a corpus was understood. Readers note it as they go, and every run says it."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import checked_lines, encoding_of
from preprocess.corpus.files.workbook import is_workbook
from preprocess.corpus.item import Item, bad_row
from preprocess.util.wording import shortened, some_of

log = logging.getLogger(__name__)
_MOST_NOTES = 8
_ABOUT_TEXTGRIDS = (
    "A TextGrid is not read as a transcript, so save its words under the recording's name, as in a.wav and a.txt. "
    "To use the phones that it has already aligned, set stages.align.textgrids=FOLDER."
)
# The settings that only some corpora have a use for, and which those are.
FOR_SOME_FORMATS = {
    "root": "a listing of paths",
    "strip_prefix": "a listing of paths",
    "columns": "a table",
    "time_unit": "a table with start or end times",
    "transcripts": "a folder of audio files",
    "speaker_folder": "a folder of audio files",
}


@dataclass
class ListingState:
    """What the reader of one listing knows, and the steps after it need."""

    roles: set[str] | None = None  # that its columns have; None in a format that fixes them
    time_unit: str | None = None  # None: nothing states it
    per_second: float | None = None  # a row's end less its start, over its stated duration
    speakers_from_folders: bool = False


@dataclass
class Reading:
    """Notes and warnings are kept by their subject, and of several on one subject the first is said."""

    language: str = "auto"  # the run's, which chooses among subtitles
    notes: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # text files beside the audio
    part: str = ""  # the listing, container or folder that is being read
    listed: ListingState = field(default_factory=ListingState)  # of the listing that is being read
    bad_rows: list[Item] = field(default_factory=list)  # that no reader saw, and that are yet to be yielded
    rows_in: dict[str, int] = field(default_factory=dict)  # of each container, as far as it can be read
    used: set[str] = field(default_factory=set)  # those of ``FOR_SOME_FORMATS`` that a reader has looked at
    name_of: Callable[[str, str], str] | None = None  # names an absolute path, given the corpus's folder
    example: Item | None = None
    lacks_text: bool = False  # for any clip

    def note(self, subject: str, sentence: str) -> None:
        self.notes.setdefault(subject, sentence)

    def warn(self, subject: str, sentence: str) -> None:
        self.warnings.setdefault(subject, sentence)

    def note_file(self, path: Path, encoding: str | None) -> str:
        """Returns its encoding."""
        encoding = encoding_of(path, encoding)
        how = "a workbook" if is_workbook(path) else encoding
        self.note(f"encoding {how}", f"{path.name} is read as {how}.")
        return encoding

    def lines(self, path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
        """A listing's numbered lines. One that is too long or damaged costs its own row."""
        for number, line, fault in checked_lines(path, self.note_file(path, encoding)):
            if fault:
                self.bad_rows.append(bad_row(path, number, fault))
            else:
                yield number, line

    def count(self, item: Item) -> None:
        """The example is the first clip that has text, or else the first."""
        self.lacks_text |= not item.text
        if not self.example or (item.text and not self.example.text):
            self.example = replace(item)

    def say(self) -> None:
        for sentence in list(self.notes.values())[:_MOST_NOTES]:
            log.info("  %s", sentence)
        if self.example:
            log.info("  For example, %s.", described(self.example))
        for sentence in self.warnings.values():
            log.warning("%s", sentence)
        if self.lacks_text and any(name.lower().endswith(".textgrid") for name in self.unused):
            log.warning("These text files were not used: %s. %s", some_of(self.unused), _ABOUT_TEXTGRIDS)
        elif self.unused and self.lacks_text:
            log.warning(
                "These text files were not used: %s. A transcript needs its recording's name, as in a.mp3 and a.txt, "
                "or one of the other forms in docs/corpora.md.",
                some_of(self.unused),
            )
        elif self.unused:
            log.info("  These text files were not used: %s.", some_of(self.unused))


def described(item: Item) -> str:
    span = ""
    if item.offset or (item.duration is not None and not item.rounded):
        end = "its end" if item.duration is None else f"{round(item.offset + item.duration, 4):.10g} s"
        span = f" from {round(item.offset, 4):.10g} s to {end}"
    speaker = f"the speaker {shortened(item.speaker, 40)!r}" if item.speaker else "no speaker"
    text = f"the text {shortened(item.text, 80)!r}" if item.text else "no text"
    return f"{item.source}{span} has {speaker} and {text}"
