"""How English numbers, money, dates, times and abbreviations are spoken."""

import re
from collections.abc import Callable
from functools import cache

from preprocess.text.rules.rule import Rule, roman_value

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
# After a plain space, three digits may be a number of their own, unless they start with 0.
_SPACED_THOUSANDS = r"[1-9]\d{0,2}(?:(?:[\u00a0\u2009\u202f]\d{3})+|(?: \d{3})* 0\d\d(?: \d{3})*)(?!\d)"
_END = r"(?![^\W_])"  # of a word
_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{x}|{x[:3]}\\.?" for x in _MONTHS.split()) + r"|sept\.?"
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SCALE = rf"(?:\s(thousand|million|billion|trillion)|(k|m|bn|b)){_END}"
_UNITS = {
    "km": "kilometer",
    "cm": "centimeter",
    "mm": "millimeter",
    "m": "meter",
    "mi": "mile",
    "yd": "yard",
    "kg": "kilogram",
    "g": "gram",
    "mg": "milligram",
    "lb": "pound",
    "lbs": "pound",
    "oz": "ounce",
    "ml": "milliliter",
    "hr": "hour",
    "hrs": "hour",
    "min": "minute",
    "sec": "second",
    "ms": "millisecond",
    "KB": "kilobyte",
    "MB": "megabyte",
    "GB": "gigabyte",
    "TB": "terabyte",
    "kW": "kilowatt",
    "dB": "decibel",
    "mph": "mile per hour",
    "km/h": "kilometer per hour",
    "ft": "foot",
    "¢": "cent",
    "%": "percent",
    "°C": "degree celsius",
    "°F": "degree fahrenheit",
    "°": "degree",
    "Hz": "hertz",
    "kHz": "kilohertz",
    "MHz": "megahertz",
    "GHz": "gigahertz",
}
# These need no full stop. The others are words or names without one.
_TITLES = {"mr": "mister", "mrs": "missus", "messrs": "messieurs", "jr": "junior", "sr": "senior", "vs": "versus"}
_TITLES |= {"etc": "et cetera", "ltd": "limited", "dept": "department", "blvd": "boulevard", "approx": "approximately"}
_SHORT_FORMS = {
    "prof": "professor",
    "rev": "reverend",
    "gen": "general",
    "col": "colonel",
    "capt": "captain",
    "maj": "major",
    "lt": "lieutenant",
    "sgt": "sergeant",
    "hon": "honorable",
    "gov": "governor",
    "sen": "senator",
    "ms": "miz",
    "mt": "mount",
    "ft": "fort",
    "ave": "avenue",
    "rd": "road",
    "esq": "esquire",
    "drs": "doctors",
    "co": "company",
    "corp": "corporation",
    "inc": "incorporated",
    "bros": "brothers",
    "e.g": "for example",
    "i.e": "that is",
}
_BEFORE_NUMBERS = {"no": "number", "nos": "numbers", "vol": "volume", "fig": "figure", "p": "page", "pp": "pages"}
_BY_PLACE = {"dr": ("doctor", "drive"), "st": ("saint", "street")}  # before a name, and after one
_SYMBOLS = {"&": "and", "+": "plus", "=": "equals", "@": "at", "%": "percent", "\u00d7": "times", "°": "degrees"}
_FRACTIONS = {"½": "1/2", "¼": "1/4", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"}
_NUMBERED = "chapter|part|book|volume|act|scene|war|section|article|phase|type|class"
_MOST_DIGITS = 15  # of a number that is not read digit by digit
_NEARBY = 60  # characters


def _spelt(number: int, form: str = "cardinal") -> str:
    from num2words import num2words

    return re.sub(r"[ ,-]+(?:and )?", " ", num2words(number, to=form))


def _ordinal(written: str) -> str:
    return _spelt(int(written.replace(",", "")), "ordinal")


def _digits(digits: str) -> str:
    return " ".join(_spelt(int(digit)) for digit in digits if digit.isdecimal())


def _number(written: str) -> str:
    whole, _, fraction = written.replace(",", "").partition(".")
    is_code = len(whole) > _MOST_DIGITS or (len(whole) > 1 and whole[0] == "0")
    spoken = _digits(whole) if is_code or not whole else _spelt(int(whole))
    return f"{spoken} point {_digits(fraction)}" if fraction else spoken


def _year_or_number(written: str) -> str:
    is_year = len(written) == 4 and written.isdecimal() and 1100 <= int(written) < 2100
    return _spelt(int(written), "year") if is_year else _number(written)


def _plural(word: str) -> str:
    if word.endswith(("hertz", "percent")):
        return word
    if word == "foot":
        return "feet"
    return re.sub(r"y$", "ie", word) + ("es" if word.endswith("x") else "s")


def _money(symbol: str, amount: str, scale: str | None) -> str:
    one, many, small_one, small_many = _CURRENCIES[symbol]
    whole, _, cents = amount.replace(",", "").partition(".")
    if scale:
        return f"{_number(amount)} {_SCALES.get(scale.lower(), scale)} {many}"
    if len(cents) > 2 or len(whole) > _MOST_DIGITS:
        return f"{_number(amount)} {many}"
    large, small = int(whole or 0), int(cents.ljust(2, "0"))
    parts = []
    if large or not small:
        parts.append(f"{_spelt(large)} {one if large == 1 else many}")
    if small:
        parts.append(f"{_spelt(small)} {small_one if small == 1 else small_many}")
    return " ".join(parts)


def _month(written: str) -> str:
    return next(name for name in _MONTHS.split() if name.startswith(written[:3].lower()))


def _date(year: str, month: str, day: str) -> str:
    """The month comes first, as in America, unless it cannot be one."""
    if int(month) > 12:
        month, day = day, month
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return " ".join(map(_number, (month, day, year)))
    return f"{_MONTHS.split()[int(month) - 1]} {_ordinal(day)} {_year_or_number(year)}"


def _time(match: re.Match[str]) -> str:
    hours = _spelt(int(match[1]))
    minutes = int(match[2] or 0)
    half = f" {match[3]}. m." if match[3] else ""
    if not minutes:
        return hours + (half or (" o'clock" if 0 < int(match[1]) <= 12 else " hundred"))
    return f"{hours} {'oh ' if minutes < 10 else ''}{_spelt(minutes)}{half}"


def _fraction(written: str, whole: str | None) -> str:
    above, below = map(int, _FRACTIONS.get(written, written).split("/"))
    if above >= below:
        return " ".join(map(_number, filter(None, (whole, str(above), str(below)))))
    part = {2: "half", 4: "quarter"}.get(below) or _spelt(below, "ordinal")
    if above > 1:
        part += "s"
    if whole:
        return f"{_number(whole)} and {'a' if above == 1 else _spelt(above)} {part}"
    return f"{_spelt(above)} {part}"


def _measure(match: re.Match[str]) -> str:
    unit, *rest = _UNITS[match[2]].split()
    return " ".join([_number(match[1]), unit if match[1] == "1" else _plural(unit), *rest])


def _by_place(match: re.Match[str]) -> str:
    before = match.string[max(match.start() - _NEARBY, 0) : match.start()].split()[-1:]
    after = match.string[match.end() : match.end() + _NEARBY].lstrip()
    is_after_name = bool(before) and before[0][-1].isalnum() and (before[0][0].isupper() or before[0][0].isdecimal())
    is_before_name = after[:1].isupper() or (after[:1].isalpha() and not is_after_name)
    return _BY_PLACE[match[1].lower()][0 if is_before_name else 1]


def _rule(pattern: str, spoken: Callable[[re.Match[str]], str]) -> Rule:
    return re.compile(pattern, re.IGNORECASE), spoken


_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_DAY = r"([12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_STOP = r"(?:\.(?!\W*$))?"  # an abbreviation's full stop, unless it also ends the text


@cache
def rules() -> list[Rule]:
    """At each place in a text, the first that matches is used. A letter with a full stop is said by its name."""
    return [
        _rule(rf"(?:US)?({_CURRENCY})\s?({_NUMBER})(?:{_SCALE})?", lambda x: _money(x[1], x[2], x[3] or x[4])),
        _rule(rf"({_NUMBER})\s?({_CURRENCY})(?!\s?\d)", lambda x: _money(x[2], x[1], None)),
        _rule(r"(\d{4})-(\d\d)-(\d\d)(?!\d)", lambda x: _date(x[1], x[2], x[3])),
        _rule(r"(\d\d?)([/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)", lambda x: _date(x[4], x[1], x[3])),
        _rule(rf"(?-i:(?=[A-Z]))({_MONTH})\s{_DAY}{_END}(?![:.,]\d)", lambda x: f"{_month(x[1])} {_ordinal(x[2])}"),
        _rule(rf"(?<=the )(\d\d?)(?:st|nd|rd|th){_END}", lambda x: _ordinal(x[1])),
        _rule(rf"{_DAY}\s(?:of )?(?-i:(?=[A-Z]))({_MONTH}){_END}", lambda x: f"the {_ordinal(x[1])} of {_month(x[2])}"),
        _rule(rf"({_MONTH})(?=\s\d{{4}}{_END})", lambda x: _month(x[1])),
        _rule(rf"(\d\d?)(?:[:.]([0-5]\d))?\s?([ap])\.?m{_END}{_STOP}", _time),
        _rule(r"([01]?\d|2[0-4]):([0-5]\d)()(?![\d:])", _time),
        _rule(rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?:st|nd|rd|th){_END}", lambda x: _ordinal(x[1])),
        _rule(rf"(\d{{1,3}}0)['\u2019]?s{_END}", lambda x: _plural(_year_or_number(x[1]))),
        _rule(r"(?:\(\d{3}\)\s?|\d{3}-)?\d{3}-(?!\d000)\d{4}(?![\d-])", lambda x: _digits(x[0])),
        _rule(
            rf"(?:(\d{{1,3}})\s?)??((?<!\d)\d\d?/[1-9]\d?(?![\d/])|[{''.join(_FRACTIONS)}])",
            lambda x: _fraction(x[2], x[1]),
        ),
        _rule(_SPACED_THOUSANDS, lambda x: _number(re.sub(r"\s", "", x[0]))),
        _rule(rf"({_NUMBER})\s?(?-i:({_UNIT})){_END}", _measure),
        _rule(r"(?<=\d)[-\u2013](?=\d)", lambda _: "to"),
        _rule(r"(?<![^\s(])[-\u2212](?=\.?\d)", lambda _: "minus"),
        _rule(r"#(?=\d)", lambda _: "number"),
        _rule(r"(?<=\d)\.(?=\d)", lambda _: "point"),
        _rule(rf"(?=\d|(?<!\S)\.)(?:{_NUMBER})", lambda x: _year_or_number(x[0])),
        _rule(
            rf"({_NUMBERED})\s(?-i:(?!I\s[a-z])(?=[IVXL])(XL|L?X{{0,3}})(IX|IV|V?I{{0,3}}))(?![\w'\u2019])",
            lambda x: f"{x[1]} {_spelt(roman_value(x[2] + x[3]))}" if x[2] + x[3] != "I" or x[1].istitle() else x[0],
        ),
        _rule(
            rf"(?<=[a-z] )(?-i:(II|III|IV|VI{{1,3}}|IX|XI{{1,3}}|XI?V|XVI{{1,3}})){_END}",
            lambda x: f"the {_spelt(roman_value(x[1]), 'ordinal')}",
        ),
        _rule(rf"({'|'.join(_BEFORE_NUMBERS)})\.(?=\s?\d)", lambda x: _BEFORE_NUMBERS[x[1].lower()]),
        _rule(rf"({'|'.join(_TITLES)}){_END}{_STOP}", lambda x: _TITLES[x[1].lower()]),
        _rule(rf"({'|'.join(map(re.escape, _SHORT_FORMS))})(?=\.){_STOP}", lambda x: _SHORT_FORMS[x[1].lower()]),
        _rule(rf"(dr|st){_END}{_STOP}", _by_place),
        _rule(
            rf"(?:[a-z]\.)+[a-z]{_END}{_STOP}", lambda x: " ".join(f"{letter}." for letter in x[0].split(".") if letter)
        ),
        _rule(r"(?-i:[A-HJ-Z])\.(?=\s(?-i:[A-Z]))", lambda x: x[0]),
        _rule(rf"(?<=\w)\.(?=(?:com|org|net|edu|gov|io){_END})", lambda _: "dot"),
        _rule(f"[{''.join(_SYMBOLS)}]", lambda x: _SYMBOLS[x[0]]),
    ]
