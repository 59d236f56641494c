"""Reading what a corpus says of its languages."""

from collections import Counter

from preprocess.corpus.corpus import Corpus
from preprocess.engine.recipe.identity import is_built_in
from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.stages.api import Stage
from preprocess.stages.api.languages import AUTO, Languages
from preprocess.text.language import base_language, language_code
from preprocess.util.wording import some_of

_COLUMNS = ("language", "lang", "locale")  # the first that the corpus has counts
_TEXTS, _CHARACTERS = 100, 300  # of the transcripts that show whether a corpus is English, and of each


def languages_of(settings: Settings, corpus: Corpus) -> Languages | None:
    """None if no stage depends on the language."""
    if not any(_may_read_language(stage) for stage in settings.stages.values() if stage):
        return None
    columns = [x for name in _COLUMNS for x in sorted(corpus.fields, reverse=True) if x.lower() == name]
    column = columns[0] if columns else None
    codes, texts = Counter[str | None](), list[str]()
    stride = len(corpus) // _TEXTS + 1
    for number, item in enumerate(x for x in corpus if not x.problem):
        codes[language_code(str(item.get(column) or "")) if column else None] += 1
        if item.text and len(texts) * stride <= number:
            texts.append(item.text[:_CHARACTERS])
    stated = {code: clips for code, clips in codes.items() if code}
    languages = Languages(settings.language, column, stated, codes[None], texts)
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
