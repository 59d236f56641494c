"""Languages, in the forms in which corpora write them."""

import re
from contextlib import suppress
from functools import lru_cache

# Corpora write a country's code for these. Mandarin keeps its own code, which is also espeak-ng's.
_CODES = {"jp": "ja", "cn": "zh", "cz": "cs", "dk": "da", "gr": "el", "ua": "uk", "cmn": "cmn"}
# Common Voice's zh-HK is Cantonese, and Bokmål is the usual written form of Norwegian.
_SAME_LANGUAGE = {"zh-hk": "yue", "zh-yue": "yue", "nb": "no"}
_NO_LANGUAGE = ("und", "mul", "mis", "zxx")  # undetermined, several, uncoded and none
_TAG = re.compile(r"([a-z]{2,3})((?:-[a-z\d]+)*)")
_NAME = re.compile(r"[^\d,;/+|&]+")  # and no list of several


@lru_cache(maxsize=4096)
def language_code(written: str) -> str | None:
    """Gives "de" for "German" or "deu", and "pt-br" for "pt_BR". It is None for what names no one language."""
    import langcodes  # it is slow to load, and most runs name no language

    written = written.strip().lower()
    if tag := _TAG.fullmatch(written.replace("_", "-")):
        code, region = tag.groups()
        if code in _CODES:
            return _CODES[code] + region
        if code in _NO_LANGUAGE or not langcodes.tag_is_valid(code):
            return None
        return (code if len(code) == 2 else _standard(code)) + region
    return _by_name(written) if _NAME.fullmatch(written) else None


def _by_name(name: str) -> str | None:
    """It keeps the region of "Brazilian Portuguese" and of "Portuguese (Brazil)"."""
    import langcodes

    try:
        language = langcodes.find(name)
    except LookupError:
        return None
    region = language.territory
    if bracket := re.search(r"\((.+)\)", name):
        with suppress(LookupError):
            region = langcodes.find_name("territory", bracket[1]).territory
    return language_code(f"{language.language}-{region}" if region else str(language.language))


@lru_cache(maxsize=4096)
def base_language(written: str) -> str:
    """One code for all the forms and regions of a language, such as "pt" for "pt_BR". It is empty for no language."""
    code = language_code(written)
    if code is None:
        return ""
    base = _standard(code.partition("-")[0])
    return _SAME_LANGUAGE.get(code) or _SAME_LANGUAGE.get(base, base)


def region_of(code: str, *, likely: bool = False) -> str:
    """Such as "BR" for "pt-br". A code that names none gives "", or with ``likely`` the language's main country."""
    import langcodes

    try:
        language = langcodes.Language.get(code or "und")
    except ValueError:
        return ""
    return (language.maximize() if likely else language).territory or ""


@lru_cache(maxsize=4096)
def script_of(code: str) -> str:
    """The language's usual script, such as "Cyrl"."""
    import langcodes

    return str(langcodes.Language.get(base_language(code) or "und").maximize().script)


def _standard(code: str) -> str:
    import langcodes

    return str(langcodes.Language.get(code).prefer_macrolanguage().language)
