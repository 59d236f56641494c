"""How numbers and money are spoken in languages other than English."""

import re
from decimal import Decimal
from functools import cache, partial

from preprocess.text.english import Rule

_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP"}
_CURRENCY = f"[{''.join(_CURRENCIES)}]"
# A point, comma or thin space before three digits divides thousands, and otherwise a point or comma starts decimals.
_NUMBER = r"(?P<whole>[1-9]\d{0,2}(?:[.,\u00a0\u202f]\d{3}){1,4}(?!\d)|\d{1,12})(?:[.,](?P<decimals>\d{1,6})(?!\.?\d))?"
_GERMAN_MONTHS = "Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"


@cache
def rules_for(language: str) -> list[Rule]:
    """None where num2words does not know the language. espeak-ng then reads the digits as one word."""
    from num2words import CONVERTER_CLASSES, num2words

    code = language.partition("-")[0].replace("nb", "no")
    # Japanese would come in kanji, which espeak-ng cannot read, and Amharic never ends on some numbers.
    if code not in CONVERTER_CLASSES or code in ("ja", "am"):
        return []
    spelt = partial(num2words, lang=code)

    def number(match: re.Match[str]) -> str:
        whole = re.sub(r"\D", "", match["whole"])
        try:
            if code == "de" and match[0] == whole and 1100 <= int(whole) < 2000:
                return str(spelt(int(whole), to="year"))
            return str(spelt(Decimal(f"{whole}.{match['decimals']}") if match["decimals"] else int(whole)))
        except Exception:  # each of its languages fails in its own way on what it lacks, so the digits stay
            return f"{whole} {match['decimals'] or ''}"

    def money(match: re.Match[str]) -> str:
        amount = Decimal(re.sub(r"\D", "", match["whole"]) + f".{match['decimals'] or 0}")
        try:
            spoken = str(spelt(amount, to="currency", currency=_CURRENCIES[match["symbol"]], separator="|"))
        except Exception:  # not every language has every currency, or takes a separator
            return f"{number(match)} {match['symbol']}"
        return spoken.replace("|", " ") if amount % 1 else spoken.partition("|")[0]

    rules: list[Rule] = [
        (re.compile(rf"(?P<symbol>{_CURRENCY})\s?{_NUMBER}"), money),
        (re.compile(rf"{_NUMBER}\s?(?P<symbol>{_CURRENCY})"), money),
        (re.compile(_NUMBER), number),
    ]
    if code == "de":
        rules.insert(0, (re.compile(rf"(\d\d?)\.(?=\s?(?:{_GERMAN_MONTHS}))"), partial(_german_day, spelt)))
    return rules


def _german_day(spelt: "partial[str]", match: re.Match[str]) -> str:
    is_nominative = match.string[max(match.start() - 4, 0) : match.start()].lower() == "der "
    return spelt(int(match[1]), to="ordinal") + ("" if is_nominative else "n")
