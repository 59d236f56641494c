"""Reading what a corpus says of its languages."""

from collections import Counter

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.item import LANGUAGE, LANGUAGE_ORIGIN
from preprocess.corrections.corrections import Corrections
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.stages.api import Stage
from preprocess.stages.api.languages import AUTO, Languages
from preprocess.text.language import base_language, language_code
from preprocess.util.wording import some_of

_COLUMNS = ("language", "lang", "locale")  # the first that the corpus has counts
_TEXTS, _CHARACTERS = 100, 300  # of the transcripts that show whether a corpus is English, and of each


def language_column(corpus: Corpus) -> str | None:
    columns = [x for name in _COLUMNS for x in sorted(corpus.fields, reverse=True) if x.lower() == name]
    return columns[0] if columns else None


def languages_of(settings: Settings, corpus: Corpus, corrections: Corrections) -> Languages | None:
    """None if no stage depends on the language."""
    if not any(_may_read_language(stage) for stage in settings.stages.values() if stage):
        return None
    column = language_column(corpus)
    corrected = {row.language for row in corrections.rows if row.language}
    items = corrections.of_listed(corpus, are_cut=True) if corrected else corpus
    codes, of_corrected, texts = Counter[str | None](), Counter[str | None](), list[str]()
    stride = len(corpus) // _TEXTS + 1
    for number, item in enumerate(x for x in items if not x.problem):
        counts = of_corrected if item.fields.get(LANGUAGE_ORIGIN) else codes
        counts[language_code(str(item.get(column or LANGUAGE) or ""))] += 1
        if item.text and len(texts) * stride <= number:
            texts.append(item.text[:_CHARACTERS])
    # Where the corpus states no language, a clip that is corrected is an exception, and says nothing of the others.
    if set(codes) != {None}:
        codes += of_corrected
        column = column or (LANGUAGE if of_corrected else None)
    stated = {code: clips for code, clips in codes.items() if code}
    corrected.update(filter(None, of_corrected))
    languages = Languages(settings.language, column, stated, codes[None], texts, sorted(corrected))
    _require_agreement(languages)
    return languages


def _may_read_language(stage: Stage) -> bool:
    return not is_built_in(type(stage)) or hasattr(stage, "language") or hasattr(stage, "_language")


def _require_agreement(languages: Languages) -> None:
    """Clips that state no language may well be in the one that is asked for."""
    if languages.asked == AUTO or languages.unstated or not languages.stated:
        return
    if base_language(languages.asked) not in languages.by_base:
        raise SettingsError(
            f"language={languages.asked} contradicts the corpus, whose column {languages.column} says "
            f"{some_of(sorted(languages.stated))}. Leave the setting out, or correct the column."
        )
