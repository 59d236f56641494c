"""The roles of the columns of a list with no header, from what their values look like.

Each question (the text, the span, the speaker) has the answers that the values allow. Where more than one reading is
left, the user is asked.
"""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from preprocess.corpus.files.path import Path
from preprocess.corpus.tables.times import parse_time
from preprocess.corpus.tables.values import Kind, are_alike, is_identifier, is_plain, kind_of, repeats
from preprocess.errors import CorpusError
from preprocess.util.wording import shortened

Roles = dict[str, int]  # role -> column, from 0
_MANY = 20  # rows, from which a column with no value twice cannot be the speakers
_MOST_SHOWN = 6  # readings


class UnclearTextError(CorpusError):
    """A list that may hold transcripts has several readings. The message shows the settings that choose each."""


class Evidence:
    """``rows`` are a sample of ``listing``, all of one width. ``given`` holds the audio's column at least."""

    def __init__(self, listing: Path, rows: Sequence[Sequence[str]], given: dict[str, int | None]) -> None:
        self._listing, self._rows, self._given = listing, rows, given
        self._known = {role: n for role, n in given.items() if n is not None}
        self._columns = [list(column) for column in zip(*rows, strict=True)]
        self.kinds = [kind_of(column) for column in self._columns]

    def roles(self) -> Roles:
        readings = [self._known | self._split()]
        for answers in (self._texts, self._spans, self._speakers):
            readings = [roles | answer for roles in readings for answer in answers(roles)]
        if len(readings) == 1:
            readings += self._rivals(readings[0])
        if len(readings) > 1:
            error = UnclearTextError if any("text" in roles for roles in readings) else CorpusError
            raise error(question(self._listing, self._rows, readings))
        return readings[0]

    def _free(self, roles: Roles, *kinds: Kind) -> list[int]:
        return [n for n, kind in enumerate(self.kinds) if kind in kinds and n not in roles.values()]

    def _split(self) -> Roles:
        columns = self._free(self._known, Kind.SPLIT)
        return {"split": columns[0]} if columns and "split" not in self._given else {}

    def _texts(self, roles: Roles) -> list[Roles]:
        if "text" in self._given:
            return [{}]
        free = self._free(roles, *Kind)
        is_ljspeech = free == [1, 2] and len(self.kinds) == 3
        if is_ljspeech and self.kinds[2] != Kind.DECIMAL and are_alike(self._columns[1], self._columns[2]):
            return [{"raw_text": 1, "text": 2}]
        if len(free) == 1 and len(self._given) > 1 and self.kinds[free[0]] not in (Kind.DECIMAL, Kind.LANGUAGE):
            return [{"text": free[0]}]
        sentences, symbols = self._free(roles, Kind.SENTENCE), self._free(roles, Kind.SYMBOLS)
        if is_ljspeech and symbols == [2]:
            has_single_words = self.kinds[1] == Kind.LABEL and self._never_repeats(1, rows=3)
            if sentences or has_single_words:
                return [{"text": 2}, {"text": 1}]  # trainers read the last column of such a list, whatever it holds
        if len(sentences) > 1 and all(are_alike(self._columns[sentences[0]], self._columns[n]) for n in sentences[1:]):
            written = [n for n in sentences if not is_plain(self._columns[n])] or sentences
            return [{"text": written[-1], "raw_text": written[0]}] if len(written) > 1 else [{"text": written[0]}]
        if sentences or symbols:
            return [{"text": n} for n in sentences or symbols]
        return self._single_words(roles)

    def _single_words(self, roles: Roles) -> list[Roles]:
        """Texts of one word look like labels, but they are no codes and repeat less."""
        labels = [n for n in self._free(roles, Kind.LABEL, Kind.INTEGER) if not self._counts_samples(n)]
        labels = [n for n in labels if not all(is_identifier(cell) for cell in self._columns[n] if cell)]
        if len(labels) == 1 and self.kinds[-1] == Kind.EMPTY and self.kinds[labels[0]] == Kind.INTEGER:
            return [{"text": len(self.kinds) - 1}]  # a speaker's number, and a text that is left out
        if self._free(roles, Kind.PATH):  # a list of feature files, in which a number is the speaker's
            labels = [n for n in labels if self.kinds[n] != Kind.INTEGER]
        words = [n for n in labels if self.kinds[n] == Kind.LABEL and 4 * len(set(self._columns[n])) > len(self._rows)]
        if len(words) == 1:
            return [{"text": words[0]}]
        times = self._spans(roles)[0].values()
        return [{"text": n} for n in labels if n not in times] or [{}]

    def _spans(self, roles: Roles) -> list[Roles]:
        if not self._given.keys().isdisjoint({"offset", "end"}):
            return [{}]
        for first, second in pairwise(self._free(roles, Kind.DECIMAL, Kind.INTEGER)):
            if second != first + 1:
                continue
            if meanings := self._meanings_of_second_time(first, second, roles):
                return [{"offset": first, meaning: second} if meaning else {} for meaning in meanings]
        return [{}]

    def _meanings_of_second_time(self, first: int, second: int, roles: Roles) -> list[str]:
        """Of "end" and "duration", and "" if the two columns may be no times at all."""
        by_file = defaultdict(list)
        for row in self._rows:
            with contextlib.suppress(ValueError):
                span = parse_time(row[first]), parse_time(row[second])
                by_file[row[roles["audio"]]].append(span)
        pairs = [pair for spans in by_file.values() for pair in spans]
        neighbours = [(a, b) for spans in by_file.values() for a, b in pairwise(sorted(set(spans)))]
        is_ordered = sum(a < b for a, b in pairs) >= 0.9 * len(pairs)
        if 2 * len(pairs) <= len(self._rows):
            return []
        if neighbours and not is_ordered:
            return ["duration"]
        if neighbours:  # the spans of one file follow each other, and do not overlap
            fits_duration = all(start + length <= later[0] + 0.01 for (start, length), later in neighbours)
            return ["end", "duration"] if fits_duration and len(neighbours) < _MANY else ["end"]
        if self.kinds[first] == Kind.INTEGER and self.kinds[second] == Kind.DECIMAL:
            return []  # a speaker's number, beside a duration
        if self.kinds[second] == Kind.INTEGER:
            return ["end", ""] if is_ordered and min(end for _, end in pairs) >= 100 else []
        if not any(start for start, _ in pairs):
            return ["end"]
        return ["end", "duration", ""] if is_ordered else ["duration", ""]

    def _speakers(self, roles: Roles) -> list[Roles]:
        if "speaker" in self._given:
            return [{}]
        labels = [n for n in self._free(roles, Kind.LABEL, Kind.INTEGER) if self._may_be_speakers(n, roles)]
        if labels == [1, 2] and all(len(cell) <= 3 and cell.isalpha() for cell in self._columns[2]):
            self.kinds[2] = Kind.LANGUAGE  # where GPT-SoVITS and its relatives have it
            return [{"speaker": 1}]
        is_pair = len(labels) == 2 and Kind.INTEGER in (self.kinds[n] for n in labels)
        if is_pair and repeats(self._columns[labels[0]]) and self._agree(*labels):
            return [{"speaker": labels[0]}]  # a number and a name for the same people
        if labels:  # Joy may be a name, and the other label a style
            labels += self._free(roles, Kind.EMOTION)
        return [{"speaker": n} for n in labels] or [{}]

    def _may_be_speakers(self, n: int, roles: Roles) -> bool:
        column, audio = self._columns[n], self._columns[roles["audio"]]
        if self._never_repeats(n, rows=_MANY) or self._counts_samples(n):
            return False
        if self._never_repeats(n, rows=2) and self._names_the_clip(column, audio, is_before=n < roles["audio"]):
            return False
        is_shared_number = self.kinds[n] == Kind.INTEGER and 1 < len(set(column)) < len(column)
        if is_shared_number and "text" in roles and self._agree(n, roles["text"]):
            return False  # it numbers the sentences
        return all(self._decides(n, gender) for gender in self._free(roles, Kind.GENDER))

    @staticmethod
    def _names_the_clip(column: list[str], audio: list[str], *, is_before: bool) -> bool:
        is_stem = all(Path(path).stem == cell for cell, path in zip(column, audio, strict=True))
        counts_rows = all(a.isdecimal() and b.isdecimal() and int(b) == int(a) + 1 for a, b in pairwise(column[:_MANY]))
        are_keys = len(column) > 2 and (counts_rows or all(map(is_identifier, column)))
        return is_stem or (is_before and are_keys)

    def _never_repeats(self, n: int, rows: int) -> bool:
        return len(self._rows) >= rows and len(set(self._columns[n])) == len(self._rows)

    def _counts_samples(self, n: int) -> bool:
        column = self._columns[n]
        is_large = all(cell.isdecimal() and len(cell) >= 5 and cell[0] != "0" for cell in column)
        return self.kinds[n] == Kind.INTEGER and is_large and len(column) > 1 and not repeats(column)

    def _decides(self, first: int, second: int) -> bool:
        """Whether rows that agree in one column always agree in another."""
        return len(set(zip(self._columns[first], self._columns[second], strict=True))) == len(set(self._columns[first]))

    def _agree(self, first: int, second: int) -> bool:
        return self._decides(first, second) and self._decides(second, first)

    def _rivals(self, roles: Roles) -> list[Roles]:
        """Other readings, where the text looks like speakers, or the speakers like names of the clips."""
        text, speaker = roles.get("text"), roles.get("speaker")
        if "speaker" in self._given:
            return []
        if speaker is not None:
            is_usual = len(self.kinds) == 3 and (speaker, text) == (1, 2)  # as in VITS
            if self._never_repeats(speaker, rows=3) and not is_usual:
                return [{role: n for role, n in roles.items() if role != "speaker"}]
        elif text is not None and "text" not in self._given and "raw_text" not in roles and self._are_labels(text):
            return [{"speaker" if role == "text" else role: n for role, n in roles.items()}]
        return []

    def _are_labels(self, n: int) -> bool:
        """Whether they are numbers, or words of which a tenth or more have come before."""
        words = [cell for cell in self._columns[n] if cell]
        has_repeats = len(set(words)) <= 0.9 * len(words)
        return self.kinds[n] == Kind.INTEGER or (self.kinds[n] == Kind.LABEL and has_repeats)


def settings_for(roles: Roles) -> str:
    return " ".join(f"corpus.columns.{role}={n + 1}" for role, n in roles.items() if role != "raw_text")


def question(listing: Path, rows: Sequence[Sequence[str]], readings: list[Roles]) -> str:
    """Two rows under each reading, and the settings that choose it."""
    lines = [f"It is unclear what the columns of {listing} are. Add the settings of the right reading to the command."]
    for roles in readings[:_MOST_SHOWN]:
        lacking = {role for other in readings for role in other} - {*roles, "raw_text", "end", "duration"}
        nulls = "".join(f" corpus.columns.{role}=null" for role in sorted(lacking))
        lines.append(f"With {settings_for(roles)}{nulls}:")
        for row in rows[:2]:
            lines.append("  " + ", ".join(f"{role} {shortened(row[n], 60)!r}" for role, n in roles.items()))
    return "\n".join(lines)
