"""The speakers' names once the rows have renamed and merged them.

A model may give "talk/speaker2" to another person after a change of settings. So a row records some moments at which
each speaker that it names was heard, and the name means whoever is heard at those now.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from preprocess.corpus.item import Item
from preprocess.corpus.side_files.own_file import composed
from preprocess.corrections.items import span_of
from preprocess.corrections.row import Correction, Moment

Cuts = Iterable[tuple[str, str, Callable[[], Iterable[Item]]]]  # each recording's id, content and segments
_AGREEMENT = 2 / 3  # of the moments at which anybody is heard


class Speakers:
    """``speaker_at`` gives the uncorrected name at a moment, if any. Without it, names mean what they say.

    Rows have their accents composed. A name that is among the ``listed`` ones is given back as it is spelt there.
    """

    def __init__(
        self, rows: Sequence[Correction], listed: Iterable[str], speaker_at: Callable[[Moment], str | None] | None
    ) -> None:
        self._speaker_at = speaker_at
        names_anyone = any(row.speaker for row in rows)  # or else a large corpus need not be read
        self._listed = {composed(name): name for name in set(listed)} if names_anyone else {}
        self.unfit: dict[str, str] = {}  # why, by the row's key
        while not self._follow([row for row in rows if row.speaker and row.key not in self.unfit]):
            pass
        for names in self.renamed, self.given:
            names.update({key: self._as_listed(name) for key, name in names.items()})

    def _as_listed(self, name: str) -> str:
        return self._listed.get(name, name)

    def _follow(self, rows: Sequence[Correction]) -> bool:
        """False if it has found a row unfit that it had already followed, and so must begin again."""
        self.renamed: dict[str, str] = {}  # by the uncorrected name, composed
        self.given: dict[str, str] = {}  # by the key of a row that gives one clip a speaker
        self.renames: dict[str, set[str]] = {}  # by the key of a row that renames: the names and rows that it reaches
        first_rows: dict[str, Correction] = {}  # that rename each voice
        for row in rows:
            old, new = self._now_called(row, row.rename), self._now_called(row, row.speaker)
            if new is None or (row.rename and old is None):
                self.unfit[row.key] = f"no one speaker now has the voice that was {row.rename if new else row.speaker}"
            elif old is None:
                self.given[row.key] = self._in_use(new)
            elif self._in_use(old) != new:
                first = first_rows.setdefault(old, row)
                if first.rename != row.rename:
                    why = f"{first.rename} and {row.rename} are now taken for one speaker"
                    self.unfit |= {row.key: why, first.key: why}
                    return False
                self._rename(row.key, self._in_use(old), new)
        return True

    def _rename(self, key: str, old: str, new: str) -> None:
        self.renamed.setdefault(old, old)
        self.renames[key] = set()
        for names in self.renamed, self.given:
            for reached in [x for x in names if names[x] == old]:
                names[reached] = new
                self.renames[key].add(reached)

    def _now_called(self, row: Correction, name: str | None) -> str | None:
        """The model's name for the voice that the row means. None if it has several, or none."""
        moments = (row.voices or {}).get(name or "")
        if not moments or not self._speaker_at:
            return name
        votes = Counter(filter(None, map(self._speaker_at, moments)))
        self._listed |= {composed(x): x for x in votes}
        return next((composed(x) for x in votes if votes[x] >= _AGREEMENT * votes.total()), None)

    def _in_use(self, name: str) -> str:
        """A name that has been given up stands for the one that took its place."""
        return name if name in self.renamed.values() else self.name_of(name)

    def name_of(self, uncorrected: str) -> str:
        return self.renamed.get(composed(uncorrected), uncorrected)

    def uncorrected(self, name: str) -> str:
        """Of several that are merged, the one who has kept the name, or else the first."""
        if composed(name) in self._listed and self.name_of(name) == name:
            return name
        return next((self._as_listed(old) for old, new in self.renamed.items() if new == name), name)


def speakers_at_moments(rows: Sequence[Correction], cuts: Cuts) -> dict[Moment, str]:
    """The uncorrected name at each moment of the rows that lies in a segment."""
    moments = [(row, moment) for row in rows for own in (row.voices or {}).values() for moment in own]
    same_speech = {row.clip.content for row in rows if row.clip and row.same_speech}
    same_speech.update(moment.content for row, moment in moments if row.same_speech)
    by_content, by_recording = defaultdict(set), defaultdict(set)
    for _, moment in moments:
        by_content[moment.content].add(moment)
        if moment.content in same_speech:
            by_recording[moment.recording].add(moment)
    names: dict[Moment, str] = {}
    for recording, content, segments in cuts:
        if own := by_content[content] | by_recording[recording]:
            for segment in segments():
                start, end = span_of(segment)
                on_channel = (x for x in own if None in (x.channel, segment.channel) or x.channel == segment.channel)
                names |= {x: segment.speaker for x in on_channel if start <= x.second < end}
    return names
