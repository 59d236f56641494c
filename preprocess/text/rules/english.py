"""How English numbers, money, dates, times, measures and abbreviations are spoken."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from preprocess.text.rules import english_addresses
from preprocess.text.rules.rule import Rule, roman_value

VERSION = 1  # raised when any English text gets other words or phones
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
# After a plain space, three digits may be a number of their own, unless they start with 0.
_SPACED_THOUSANDS = r"[1-9]\d{0,2}(?:(?:[\u00a0\u2009\u202f]\d{3})+|(?: \d{3})* 0\d\d(?: \d{3})*)(?!\d)"
_END = r"(?![^\W_])"  # of a word
_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{x}|{x[:3]}\\.?" for x in _MONTHS.split()) + r"|sept\.?"
_IS_A_MONTH = r"(?:(?-i:(?=[A-Z]))|(?=[a-z]{4})(?!march\b))"  # in small letters, a short name may be another word
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
    "₩": ("won", "won", "jeon", "jeon"),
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
    "nm": "nanometer",
    "µm": "micrometer",
    "μm": "micrometer",
    "ha": "hectare",
    "mL": "milliliter",
    "cc": "cubic centimeter",
    "gal": "gallon",
    "tsp": "teaspoon",
    "tbsp": "tablespoon",
    "mins": "minute",
    "secs": "second",
    "ns": "nanosecond",
    "yr": "year",
    "yrs": "year",
    "kB": "kilobyte",
    "MW": "megawatt",
    "GW": "gigawatt",
    "kWh": "kilowatt hour",
    "mAh": "milliamp hour",
    "kV": "kilovolt",
    "mV": "millivolt",
    "kJ": "kilojoule",
    "kcal": "kilocalorie",
    "kPa": "kilopascal",
    "hp": "horsepower",
    "kph": "kilometer per hour",
    "mpg": "mile per gallon",
    "rpm": "revolution per minute",
    "kbps": "kilobit per second",
    "Mbps": "megabit per second",
    "mbps": "megabit per second",
    "Gbps": "gigabit per second",
}
# After a stroke, these can be nothing else.
_PER = {"s": "second", "h": "hour", "d": "day", "wk": "week", "mo": "month", "l": "liter", "L": "liter"}
_PER |= {word: word for word in ("second", "minute", "hour", "day", "night", "week", "month", "year", "person")}
_POWERS = {"2": "square", "²": "square", "3": "cubic", "³": "cubic", "sq": "square", "cu": "cubic"}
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
_FRACTION = r"(?<!\d)\d\d?[/\u2044](?:10{2,4}|[1-9]\d?)(?![\d/])|[\u00bc-\u00be\u2150-\u215e]"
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
    if word.endswith(("hertz", "percent", "horsepower")):
        return word
    if word == "foot":
        return "feet"
    return re.sub(r"(?<![aeo])y$", "ie", word) + ("es" if word.endswith("x") else "s")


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


def _time_with_seconds(match: re.Match[str]) -> str:
    counts = zip(map(int, match.groups()), ("hour", "minute", "second"), strict=True)
    return "{} {} and {}".format(*(f"{_spelt(n)} {unit if n == 1 else _plural(unit)}" for n, unit in counts))


def _fraction(written: str, whole: str | None) -> str:
    above, below = map(int, re.split("[/\u2044]", unicodedata.normalize("NFKC", written)))
    if above >= below or written == "9/11":
        return " ".join(map(_number, filter(None, (whole, str(above), str(below)))))
    part = {2: "half", 4: "quarter"}.get(below) or _spelt(below, "ordinal")
    part = part.removeprefix("one ")  # of "one hundredth"
    if above > 1:
        part += "s"
    if whole:
        return f"{_number(whole)} and {'a' if above == 1 else _spelt(above)} {part}"
    return f"{_spelt(above)} {part}"


def _measure(match: re.Match[str]) -> str:
    """A unit is singular after one or a part of one, and after a hyphen, as in "a 9-mm bolt"."""
    if match["fraction"]:
        amount, is_singular = _fraction(match["fraction"], match["whole"]), not match["whole"]
    else:
        amount = _number(match["number"]) + (match["scale"] or "")
        is_singular = amount == "one"
    unit = _UNITS[match["unit"]]
    if not is_singular and match["between"] != "-":
        unit = re.sub(r"\w+(?= per | celsius| fahrenheit|$)", lambda noun: _plural(noun[0]), unit, count=1)
    return " ".join(filter(None, (amount, _POWERS.get(match["power"] or match["raised"]), unit)))


def _per(match: re.Match[str]) -> str | None:
    """Only after an amount, unlike in "and/or" or "day/night"."""
    if not re.search(r"\d\s?[^\s\d]{0,8}$", _before(match)):
        return None
    return " ".join(filter(None, ("per", _POWERS.get(match[2]), (_UNITS | _PER)[match[1]])))


def _range(match: re.Match[str]) -> str | None:
    """Between two amounts, as in 10-20, $5-$10 or 9am-5pm. A chain of them is a code."""
    if re.search(r"\d-\d+$", _before(match)) or re.compile(r"\d+-[\dA-Z]").match(match.string, match.end()):
        return None
    return "to" if re.search(rf"\d(?:\s?(?:[ap]\.?m\.?|{_UNIT})|s|st|nd|rd|th|k|bn)?$", _before(match)) else None


def _before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - _NEARBY, 0) : match.start()]


def _by_place(match: re.Match[str]) -> str:
    before = _before(match).split()[-1:]
    after = match.string[match.end() : match.end() + _NEARBY].lstrip()
    is_after_name = bool(before) and before[0][-1].isalnum() and (before[0][0].isupper() or before[0][0].isdecimal())
    is_before_name = after[:1].isupper() or (after[:1].isalpha() and not is_after_name)
    return _BY_PLACE[match[1].lower()][0 if is_before_name else 1]


def _rule(pattern: str, spoken: Callable[[re.Match[str]], str | None]) -> Rule:
    return re.compile(pattern, re.IGNORECASE), spoken


_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_MEASURE = (
    rf"(?:(?:(?P<whole>\d{{1,3}})\s?)??(?P<fraction>{_FRACTION})|(?P<number>{_NUMBER})(?P<scale> [mb]illion)?)"
    rf"(?P<between>[\s-]?)(?:(?P<power>sq|cu)\.?\s)?(?-i:(?P<unit>{_UNIT}))(?:(?<=m|i|t)(?P<raised>[23²³]))?{_END}"
)
_TELEPHONE = r"(?:1[- ])?(?:\(\d{3}\)\s?|\d{3}-)\d{3}-\d{4}|\d{3}-(?!\d000)\d{4}|\d{3}\.\d{3}\.\d{4}|\d{3}-\d\d-\d{4}"
_DAY = r"([12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_STOP = r"(?:\.(?!\W*$))?"  # an abbreviation's full stop, unless it also ends the text


@cache
def rules() -> list[Rule]:
    """At each place in a text, the first that matches is used. A letter with a full stop is said by its name."""
    return [
        *english_addresses.rules(_digits),
        _rule(rf"(?:US)?({_CURRENCY})\s?({_NUMBER})(?:{_SCALE})?", lambda x: _money(x[1], x[2], x[3] or x[4])),
        _rule(rf"({_NUMBER})\s?({_CURRENCY})(?!\s?\d)", lambda x: _money(x[2], x[1], None)),
        _rule(r"(\d{4})-(\d\d)-(\d\d)(?!\d)", lambda x: _date(x[1], x[2], x[3])),
        _rule(r"([12]\d{3})/(\d\d?)/(\d\d?)(?![\d/])", lambda x: _date(x[1], x[2], x[3])),
        _rule(r"(\d\d?)([/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)", lambda x: _date(x[4], x[1], x[3])),
        _rule(rf"{_IS_A_MONTH}({_MONTH})\s{_DAY}{_END}(?![:.,]\d)", lambda x: f"{_month(x[1])} {_ordinal(x[2])}"),
        _rule(rf"(?<=the )(\d\d?)(?:st|nd|rd|th){_END}", lambda x: _ordinal(x[1])),
        _rule(rf"{_DAY}\s(?:of )?{_IS_A_MONTH}({_MONTH}){_END}", lambda x: f"the {_ordinal(x[1])} of {_month(x[2])}"),
        _rule(rf"({_MONTH})(?=\s\d{{4}}{_END})", lambda x: _month(x[1])),
        _rule(rf"(\d\d?)(?:[:.]([0-5]\d))?\s?([ap])\.?m{_END}{_STOP}", _time),
        _rule(r"(\d\d?):([0-5]\d):([0-5]\d)(?![\d:])", _time_with_seconds),
        _rule(r"([01]?\d|2[0-4]):([0-5]\d)()(?![\d:])", _time),
        _rule(rf"(\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?:st|nd|rd|th){_END}", lambda x: _ordinal(x[1])),
        _rule(rf"(\d{{1,3}}0)['\u2019]?s{_END}", lambda x: _plural(_year_or_number(x[1]))),
        _rule(rf"(?:{_TELEPHONE})(?![\d-])", lambda x: _digits(x[0])),
        _rule(_MEASURE, _measure),
        _rule(rf"(?:(\d{{1,3}})\s?)??({_FRACTION})(?:(?:st|nd|rd|th)s?{_END})?", lambda x: _fraction(x[2], x[1])),
        _rule(_SPACED_THOUSANDS, lambda x: _number(re.sub(r"\s", "", x[0]))),
        _rule(rf"/(?-i:({_UNIT}|{'|'.join(_PER)}))([23²³])?{_END}", _per),
        _rule(rf"[-\u2013](?={_CURRENCY}?\d)", _range),
        _rule(r"(?:(?<=\d)x|(?<=\d )x(?= ))(?= ?\d)", lambda _: "by"),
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
        _rule(f"[{''.join(_SYMBOLS)}]", lambda x: _SYMBOLS[x[0]]),
    ]
