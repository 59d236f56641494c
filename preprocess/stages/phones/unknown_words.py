"""The list of the words whose pronunciation is a guess, or that have none."""

from collections import Counter
from dataclasses import dataclass

from preprocess.errors import RunError
from preprocess.stages.api import SummaryStage
from preprocess.store.directory import Directory
from preprocess.store.ownership.owner import Publisher
from preprocess.text.front_end import is_unreadable
from preprocess.text.word import WORDS, words_from_json
from preprocess.util.wording import counted, some_of

UNKNOWN_WORDS = "unknown_words.tsv"
# Shares of the words. English text has a tenth of the first.
_MANY_UNKNOWN, _MOST_UNKNOWN, _MOST_UNREADABLE = 0.15, 0.5, 0.05
_FEWEST_TO_FAIL = 20  # words, so that a few names do not stop a small corpus


@dataclass(frozen=True, kw_only=True)
class UnknownWords(SummaryStage):
    """The file is also a lexicon, so that it can be corrected and given back."""

    language: str
    inputs = (WORDS,)

    def summarize(self, data: Directory, out: Publisher) -> None:
        total = unreadable = 0
        unknown = Counter[str]()
        phones: dict[str, str] = {}
        for stored in data.load_each(range(len(data)), WORDS):
            words = words_from_json(stored.item())
            total += len(words)
            unreadable += sum(map(is_unreadable, words))
            for word in (word for word in words if word.unknown):
                unknown[word.word] += 1
                phones.setdefault(word.word, " ".join(word.pronunciations[0]))
        ranked = sorted(unknown, key=lambda word: (-unknown[word], word))
        with out.open(UNKNOWN_WORDS) as file:
            file.write(b"word\tcount\tphones\n")
            # A lone sign such as = would start a formula in a spreadsheet.
            file.writelines(f"{x}\t{unknown[x]}\t{phones[x]}\n".encode() for x in ranked if x[0] not in "=+-@")
        remedy = f"edit a copy of {UNKNOWN_WORDS} and give it as stages.phones.lexicon=FILE"
        limits = (unreadable, _MOST_UNREADABLE, "cannot be pronounced"), (unknown.total(), _MOST_UNKNOWN, "are unknown")
        for count, most, fault in limits:
            if count >= _FEWEST_TO_FAIL and count > most * total:
                raise RunError(
                    f"{count / total:.0%} of the words {fault} with language={self.language}, such as "
                    f"{some_of(ranked)}. Set the language of the text. If it is right, {remedy}."
                )
        if ranked:
            out.hints.append(
                f"{counted(len(ranked), 'unknown word')} got a guessed pronunciation: {some_of(ranked)}. To correct "
                f"any, {remedy}."
            )
        if unknown.total() > _MANY_UNKNOWN * total:
            out.warnings.append(
                f"{unknown.total() / total:.0%} of the words are unknown with language={self.language}. Check "
                f"{UNKNOWN_WORDS}, and that this is the language of the text."
            )
