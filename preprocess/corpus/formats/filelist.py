"""Lists without a header: LJSpeech's metadata.csv, the file lists of VITS and Tacotron, and a name before its text."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.text import checked_lines, read_head
from preprocess.corpus.files.walk import is_audio_name
from preprocess.corpus.format import Format
from preprocess.corpus.formats import table
from preprocess.corpus.item import Item, bad_row
from preprocess.corpus.locating.folder_names import level_of_speakers
from preprocess.corpus.locating.locate import ShareFound, locate, share_on_disk
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from preprocess.corpus.tables.columns import Columns
from preprocess.corpus.tables.delimited import Row, with_leading_space
from preprocess.corpus.tables.evidence import Evidence, Roles, question
from preprocess.corpus.tables.line_forms import WHOLE_LINE, LineForm, delimited, line_forms, table_forms
from preprocess.corpus.tables.values import Kind, are_alike, kind_of
from preprocess.errors import CorpusError

_HEAD = 200  # rows that decide how lines are divided
_SAMPLE, _RUN = 1000, 10  # rows that decide what the columns are: the first, and at most as many in runs from the rest
_LONG_ROW = 1 << 14  # characters
_JSON_START = re.compile(r"\s*[\[{](?![A-Za-z])")
_NAMED_FIELDS = (Kind.LANGUAGE, Kind.GENDER, Kind.EMOTION)


class _Candidate(NamedTuple):
    """A way to divide the lines, and a column that may then name the audio."""

    form: LineForm
    column: int
    values: list[str]

    @property
    def has_extensions(self) -> bool:
        return 2 * sum(map(is_audio_name, self.values)) >= len(self.values)

    @property
    def is_first_cell(self) -> bool:
        return self.column == 0 and self.form.delimiter is not None


def _head(path: Path, settings: SourceSettings) -> list[str]:
    """The first rows, less any that are damaged. JSON and binary files have none."""
    head = read_head(path, settings.encoding) if path.is_file() else ""
    lines = [line for line in head.split("\n") if line.strip()]
    damaged = sum("\0" in line or "\ufffd" in line for line in lines)
    if ("\0" in head and 2 * damaged > len(lines)) or _JSON_START.match(head):
        return []
    if len(head) > _LONG_ROW and len(lines) <= _HEAD:  # its last line is cut short, and may be its only one
        lines = [line for line in islice(_whole_lines(path, settings), _HEAD) if len(line) <= _LONG_ROW] or lines[:1]
    return [line for line in lines[:_HEAD] if line.strip(' \t|;,"') and "\0" not in line]


def _whole_lines(path: Path, settings: SourceSettings) -> Iterator[str]:
    return ("" if fault else line for _, line, fault in checked_lines(path, settings.encoding))


def _candidates(lines: list[str], forms: list[LineForm]) -> Iterator[_Candidate]:
    for form in forms:
        rows = [cells for cells in map(form.split, lines) if len(cells) > 1 or form is WHOLE_LINE]
        if not rows or 2 * len(rows) < len(lines):
            continue
        for n in range(max(map(len, rows))):
            values = [row[n] for row in rows if n < len(row) and row[n]]
            undivided = [value for value in values if "|" in value or "\t" in value]
            if values and 2 * len(undivided) <= len(values):
                yield _Candidate(form, n, values)


def _evident_form(path: Path, lines: list[str]) -> LineForm | None:
    """The form in which the file is a list of clips by its looks, even if none of its audio is there."""
    for candidate in _candidates(lines, table_forms(lines)):
        form = candidate.form
        is_list = form.delimiter == "|" or (path.stem.lower() == "metadata" and form is not WHOLE_LINE)
        if candidate.column == 0 and (is_list or candidate.has_extensions):
            return form
    return None


def find(path: Path, settings: SourceSettings) -> list[Path]:
    return [path] if _evident_form(path, _head(path, settings)) and not table.find(path, settings) else []


def find_ljspeech(path: Path, settings: SourceSettings) -> list[Path]:
    listing = path / "metadata.csv" if path.is_dir() else path
    named = listing.name == "metadata.csv" or settings.format == "ljspeech"
    return find(listing, settings) if named else []


def examine(path: Path, settings: SourceSettings, found: ShareFound) -> tuple[LineForm, int] | None:
    """The way to divide the lines in which a column names audio files, and that column."""
    lines = _head(path, settings)
    given = _numbers(settings)
    candidates = list(_candidates(lines, line_forms(lines, given.get("text"))))
    if "audio" in given:
        candidates = [x for x in candidates if x.column == given["audio"]]
    named = [x for x in candidates if x.has_extensions]
    for form, column, values in named:
        if found(values):
            rivals = [x.column for x in named if x.form is form and (x.column == column or found(x.values) >= 0.5)]
            if len(rivals) > 1:
                rows = [row for row in map(form.split, lines) if len(row) > rivals[-1]]
                raise CorpusError(question(path, rows, [{"audio": n} for n in rivals]))
            return form, column
    for bare in (x for x in candidates if not x.has_extensions):
        is_possible = bare.is_first_cell or "audio" in given or _may_be_names(bare)
        least_share = 0.01 if bare.is_first_cell else 0.3
        if is_possible and found(bare.values) >= least_share:
            return bare.form, bare.column
    return None


def _may_be_names(candidate: _Candidate) -> bool:
    values = candidate.values
    is_varied = candidate.column == 0 or 2 * len(set(values)) > len(values)
    are_words = 2 * sum(" " not in value for value in values) >= len(values)
    return is_varied and are_words and kind_of(values) != Kind.DECIMAL


def _numbers(settings: SourceSettings) -> Roles:
    return {role: int(x) - 1 for role, x in settings.columns.items() if x and x.isdecimal() and int(x)}


def read(path: Path, settings: SourceSettings, reading: Reading, found: ShareFound | None = None) -> Iterator[Item]:
    if table.has_header(path, settings):
        yield from table.read(path, settings, reading, found)
        return
    lines = _head(path, settings)
    examined = examine(path, settings, found or partial(share_on_disk, path, settings))
    if examined:
        form, audio = examined
    else:
        form = _evident_form(path, lines) or delimited("|", lines)
        audio = _numbers(settings).get("audio", 0)
    widths = Counter(len(form.split(line)) for line in lines)
    rows = form.rows(reading.lines(path, settings.encoding), max(widths, key=widths.__getitem__, default=1))
    sample = _without_header(list(islice(dropwhile(_is_title, rows), _SAMPLE)), audio)
    if not sample:
        return
    cells = [row[1] for row in sample]
    if len(sample) >= _SAMPLE - 1:
        cells += map(form.split, _spread(path, settings, after=sample[-1][0]))
    try:
        names, fields = _names(path, cells, audio, settings, reading)
    except CorpusError:
        if not examined:  # that none of its files exists matters more than what its columns are
            listed = (Item(row[audio]) for row in cells if len(row) > audio and row[audio])
            next(locate(listed, path, path.parent, settings, Reading()), None)
        raise
    reading.note("form", f"It has no header, and {form.name}.")
    items = _items(path, chain(sample, rows), names, fields, form, reading)
    if names == ["audio"] and "speaker" not in settings.columns:
        items = _with_speakers(items, path, settings, reading)
    yield from items


def _spread(path: Path, settings: SourceSettings, after: int) -> list[str]:
    """Runs of lines from all through a long list, whose start may be unlike the rest if it is sorted."""
    lines = islice(_whole_lines(path, settings), after, None)
    runs: list[list[str]] = []
    step = _RUN
    while run := list(islice(lines, _RUN)):
        runs.append(run)
        if len(runs) * _RUN > _SAMPLE:
            runs, step = runs[::2], 2 * step
        deque(islice(lines, step - _RUN), maxlen=0)
    return [line for run in runs for line in run]


def _items(
    path: Path, rows: Iterator[Row], names: list[str], fields: dict[str, str], form: LineForm, reading: Reading
) -> Iterator[Item]:
    columns = Columns(path, SourceSettings(), reading, decimal_comma=form.delimiter != ",")
    width = len(names)
    has_raw_text = "raw_text" in names
    # LJSpeech gives a normalised text only where it differs, and without a delimiter an empty text leaves no trace.
    may_lack_last = names[1:] == ["raw_text", "text"] or (not form.delimiter and names[-1] == "text")
    needed = width - 1 if may_lack_last else width
    for number, cells, line in rows:
        if len(cells) != width:
            if len(cells) < needed or any(cells[width:]):
                cause = f"it has {len(cells)} cells where {width} are expected ({', '.join(names)})"
                yield bad_row(path, number, cause)
                continue
            cells = [*cells, ""][:width]
        row = dict(zip(names, cells))  # noqa: B905 - the keyword would slow every row
        if has_raw_text and not row["text"]:
            row["text"] = row["raw_text"]
        for name, column in fields.items():
            row[name] = row[column]
        items = columns.items(number, row)
        yield from with_leading_space(items, line) if names[0] == "audio" and line[0] in ' "' else items


def read_ljspeech(path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    for item in read(path, settings, reading):
        if not item.speaker and re.fullmatch(r"LJ\d{3}-\d{4}", item.source):
            item.speaker = "LJSpeech"
        yield item


def _is_title(row: Row) -> bool:
    _, (first, *others), line = row
    is_comment = first.startswith(("#", ";;")) or line.startswith("sep=")
    is_heading = not any(others) and any(mark in first for mark in " =:")
    return not is_audio_name(first) and (is_comment or is_heading)


def _without_header(rows: list[Row], audio: int) -> list[Row]:
    """A header in words that are not known has no file name where the rows below it have one."""
    has_name = [len(cells) > audio and is_audio_name(cells[audio]) for _, cells, _ in rows[:10]]
    if len(rows) < 2 or has_name[0] or not all(has_name[1:]):
        return rows
    first = rows[0][1]
    is_header = len(first) > 1 and all(re.fullmatch(r"[^\W\d][\w ()-]{0,30}|", cell) for cell in first)
    return rows[1:] if is_header else rows


def _width(rows: list[list[str]]) -> int:
    """Of a delimiter at the end of every row, one is taken for an empty last cell only after a number."""
    trimmed = [cells[: max((n for n, cell in enumerate(cells) if cell), default=0) + 1] for cells in rows]
    counts = Counter(map(len, trimmed))
    width = max(counts, key=lambda n: (n > 1, counts[n], -n))
    if counts[1] > 2 * counts[width] and sum(len(cells) == 1 for cells in rows) > counts[width]:
        return 1
    if width == 2 and any(len(cells) == 3 and are_alike(cells[1:2], cells[2:]) for cells in trimmed):
        return 3  # LJSpeech gives a normalised text only where it differs
    if any(len(cells) <= width for cells in rows):
        return width
    ends_in_number = width == 2 and all(cells[1].isdecimal() for cells in rows)
    return width + 1 if counts[width + 1] or ends_in_number else width


def _names(
    path: Path, rows: list[list[str]], audio: int, settings: SourceSettings, reading: Reading
) -> tuple[list[str], dict[str, str]]:
    """Each column's role or else its number, and further names for those whose meaning is plain."""
    width = max(_width(rows), audio + 1)
    numbers = _numbers(settings)
    for role, number in settings.columns.items():
        if number is not None and not 0 <= numbers.get(role, -1) < width:
            raise CorpusError(f"{path} has no header, so corpus.columns.{role} must be a number from 1 to {width}.")
    full = [cells[:width] for cells in rows if len(cells) >= width and cells[audio] and not any(cells[width:])]
    evidence = Evidence(path, full or [[""] * width], {"audio": audio} | dict.fromkeys(settings.columns) | numbers)
    roles = {n: role for role, n in evidence.roles().items()}
    names = [roles.get(n, f"column_{n + 1}") for n in range(width)]
    fields = {str(x): names[n] for n, x in enumerate(evidence.kinds) if x in _NAMED_FIELDS and n not in roles}
    meanings = [f"the {roles[n]}" if n in roles else f"a field ({kind})" for n, kind in enumerate(evidence.kinds)]
    reading.note("columns", f"Columns: {', '.join(f'{n} is {x}' for n, x in enumerate(meanings, 1))}.")
    return names, fields


def _with_speakers(items: Iterator[Item], path: Path, settings: SourceSettings, reading: Reading) -> Iterator[Item]:
    """A list of paths alone, as voice conversion tools write it, has each speaker in a folder."""
    level = level_of_speakers(line.strip() for line in _whole_lines(path, settings))
    if level is not None:
        reading.note("speakers", "The speaker is the first folder in which the paths differ.")
    for item in items:
        if level is not None and not item.problem:
            item.speaker = "".join(item.source.replace("\\", "/").split("/")[:-1][level : level + 1])
        yield item


LJSPEECH = Format("ljspeech", 22, find_ljspeech, read_ljspeech)
FILELIST = Format("filelist", 70, find, read)
