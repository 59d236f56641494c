"""The language of a run: what its settings and its corpus say of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from preprocess.text.language import base_language, language_code

AUTO, ENGLISH = "auto", "en"


@dataclass(frozen=True)
class Languages:
    asked: str = AUTO  # the run's setting
    column: str | None = None  # in which the corpus states each clip's language
    stated: Mapping[str, int] = field(default_factory=dict)  # clips, by the code of their language
    unstated: int = 0  # clips
    texts: Sequence[str] = ()  # some transcripts from all over the corpus
    corrected: Sequence[str] = ()  # the codes that corrections give to single clips

    @property
    def by_base(self) -> Counter[str]:
        """The clips of each language, whatever their region."""
        counts = Counter[str]()
        for code, clips in self.stated.items():
            counts[base_language(code)] += clips
        return counts

    @property
    def is_assumed(self) -> bool:
        return self.asked == AUTO and not self.stated

    @property
    def code(self) -> str:
        """The setting's, else the corpus's, else English. It stays ``AUTO`` where the corpus has several."""
        if self.asked != AUTO:
            return language_code(self.asked) or self.asked
        bases = list(self.by_base) or [ENGLISH]
        if len(bases) > 1:
            return AUTO
        has_one_region = len(self.stated) == 1 and bases != [ENGLISH]  # English has one dictionary for all regions
        return next(iter(self.stated)) if has_one_region else bases[0]

    @property
    def differs_by_clip(self) -> bool:
        """Whether no language is asked for, and the corpus has several, or several regions of one besides English."""
        return self.asked == AUTO and len(self.stated) > 1 and self.code != ENGLISH

    @property
    def known(self) -> str:
        """The code, unless it is only assumed."""
        return AUTO if self.is_assumed else self.code

    def has_others_than(self, code: str) -> bool:
        return bool({*self.by_base, *map(base_language, self.corrected)} - {base_language(code)})
