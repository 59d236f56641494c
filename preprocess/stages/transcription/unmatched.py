"""A part of ``Transcribe``: the list of all in which a recording and the text of its whole differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from preprocess.corpus.item import BY_MODEL, RECORDING_TEXT, TEXT_ORIGIN
from preprocess.stages.api import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.format.info import to_json_line
from preprocess.store.ownership.owner import Publisher
from preprocess.text.letters import length_in_letters
from preprocess.util.wording import counted, shortened

PASSAGES, UNMATCHED = "text_passages", "unmatched.jsonl"
NOT_HEARD, NOT_IN_TEXT = "not_heard", "not_in_text"
Row = dict[str, Any]


@dataclass(frozen=True)
class Unmatched(SummaryStage):
    """It takes no notice of ``keep``, since a segment that a rule leaves out was read all the same."""

    @property
    def fields(self) -> Sequence[str]:
        return "text", TEXT_ORIGIN, PASSAGES, RECORDING_TEXT

    def summarize(self, data: Directory, out: Publisher) -> None:
        recordings: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in chain(data.rows(), data.filtered_rows()):
            if row[PASSAGES] is not None:
                recordings[row["source"], data.recording_texts[row["id"]]].append(row)
        if not recordings:
            return
        found = []
        for (source, text), rows in sorted(recordings.items()):
            rows.sort(key=lambda row: row["offset"])
            found += sorted([*_not_heard(text, rows), *_not_in_text(rows)], key=lambda row: row["offset"])
            if 2 * sum(row[TEXT_ORIGIN] == "corpus" for row in rows) < len(rows):
                out.warnings.append(
                    f"Most of what is said in {source} is not in its text, so the model's words are used. Check that "
                    "the text is this recording's, and in its language."
                )
        with out.open(UNMATCHED) as file:
            file.writelines(map(to_json_line, found))
        for kind, noun, said in (
            (NOT_HEARD, "passage", "of the text that no segment holds, as when the reader skips one"),
            (NOT_IN_TEXT, "segment", "with speech that is not in the text, for which the model's words stand"),
        ):
            if texts := [row["text"] for row in found if row["kind"] == kind]:
                longest = shortened(max(texts, key=len), 60)
                out.hints.append(f"{UNMATCHED} lists {counted(len(texts), noun)} {said}. The longest: {longest!r}")


def _not_heard(text: str, rows: list[Row]) -> Iterator[Row]:
    """Each with the time at which the passage before it ends."""
    passages = sorted((start, end, row["offset"] + row["duration"]) for row in rows for start, end in row[PASSAGES])
    done, time = 0, 0.0
    for start, end, later in [*passages, (len(text), len(text), 0.0)]:
        if length_in_letters("".join(filter(str.isalnum, text[done:start]))) > 1:
            where = {"source": rows[0]["source"], "offset": round(time, 3)}
            yield {"kind": NOT_HEARD, **where, "text": text[done:start].strip()}
        if end > done:
            done, time = end, later


def _not_in_text(rows: list[Row]) -> Iterator[Row]:
    for row in (row for row in rows if row[TEXT_ORIGIN] == BY_MODEL):
        yield {"kind": NOT_IN_TEXT, **{name: row[name] for name in ("source", "offset", "text", "id")}}
