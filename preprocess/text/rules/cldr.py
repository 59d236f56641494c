"""What Unicode's locale data (CLDR) says of a language: its numerals, units, currencies and months."""

import re
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Literal

from babel import Locale, dates, lists, localedata, numbers, units
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from preprocess.text.language import base_language, region_of

COUNTING = "numbering"  # the form of a number that stands alone
HOUR, MINUTE, SECOND = "duration-hour", "duration-minute", "duration-second"
_METRIC = {
    "km": "length-kilometer",
    "m": "length-meter",
    "cm": "length-centimeter",
    "mm": "length-millimeter",
    "km²": "area-square-kilometer",
    "m²": "area-square-meter",
    "m³": "volume-cubic-meter",
    "kg": "mass-kilogram",
    "g": "mass-gram",
    "mg": "mass-milligram",
    "l": "volume-liter",
    "ml": "volume-milliliter",
    "km/h": "speed-kilometer-per-hour",
    "m/s": "speed-meter-per-second",
    "kW": "power-kilowatt",
    "kWh": "energy-kilowatt-hour",
    "Hz": "frequency-hertz",
    "kHz": "frequency-kilohertz",
    "MHz": "frequency-megahertz",
    "GHz": "frequency-gigahertz",
    "MB": "digital-megabyte",
    "GB": "digital-gigabyte",
    "min": MINUTE,
}
_OTHER_UNITS = {
    "h": HOUR,
    "L": "volume-liter",
    "ha": "area-hectare",
    "mph": "speed-mile-per-hour",
    "ft": "length-foot",
    "kcal": "energy-kilocalorie",
    "%": "concentr-percent",
    "\u066a": "concentr-percent",
    "‰": "concentr-permille",
    "°": "angle-degree",
    "°C": "temperature-celsius",
    "℃": "temperature-celsius",
    "°F": "temperature-fahrenheit",
}
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₩": "KRW", "₺": "TRY", "₴": "UAH"}
_SIGNS |= {"₪": "ILS", "₫": "VND", "฿": "THB", "₡": "CRC", "R$": "BRL", "US$": "USD"}
_SIGNS |= {"₧": "ESP", "₱": "PHP", "₦": "NGN", "₸": "KZT", "zł": "PLN", "kr": "SEK", "Rs": "INR"}
_SIGNS |= {"TL": "TRY", "đ": "VND", "\u0440\u0443\u0431": "RUB", "грн": "UAH"}
# A sign is spoken without its country, which leaves what the name shares with another country's currency.
_NAMESAKES = {"USD": "CAD", "GBP": "EGP", "INR": "PKR", "RUB": "BYN", "KRW": "KPW", "CHF": "BIF", "MXN": "CLP"}
_NAMESAKES |= {"SEK": "DKK", "DKK": "SEK", "NOK": "SEK", "CZK": "SEK", "PHP": "CLP"}


class Cldr:
    def __init__(self, language: str) -> None:
        base = base_language(language)
        # CLDR's plain Portuguese is Brazil's, and espeak-ng's is Portugal's.
        region = region_of(language)
        if base == "pt" and not region:
            region = "PT"
        names = f"{base}_{region}", base
        self.locale = Locale.parse(next(filter(localedata.exists, filter(None, names)), "root"))
        self._base = base
        self._engine = RbnfEngine(base)
        for name in reversed(names):  # a region has only the rules in which it differs
            if name in RbnfEngine.get_supported_languages():
                self._engine.rulesets |= RbnfEngine.for_language(name).rulesets

    def forms(self, kind: str) -> list[str]:
        """Such as cardinal-feminine for the ``kind`` cardinal. The plainest come first."""
        names = [name.removeprefix("spellout-") for name, x in self._engine.rulesets.items() if not x.is_private]
        return sorted((x for x in names if x.startswith(kind)), key=lambda x: (x.count("-"), "masculine" not in x))

    def numeral(self, number: int | Decimal, form: str = COUNTING) -> str | None:
        """Soft hyphens divide a long word. It is None where the language lacks the form or the number."""
        if not form.startswith("ordinal"):
            return self._spelled(number, form)
        # The library misreads some rules of large ordinals. It leaves them cardinals, or in Italian makes up a word.
        last = self._spelled(number % 100, form)
        if self._base == "ru" and number > 100 and number % 100 and last:
            hundreds = self._spelled(number - number % 100, COUNTING) or ""
            return f"{hundreds.removeprefix('одна ')} {last}"
        spelled = self._spelled(number, form)
        is_wrong = spelled == self._spelled(number, COUNTING) or (self._base == "it" and number >= 2000)
        return None if is_wrong else spelled

    def _spelled(self, number: int | Decimal, form: str) -> str | None:
        with suppress(RbnfError, RecursionError):
            spelled = "".join(self._engine.iter_format_number(number, f"spellout-{form}"))
            return None if re.search(r"[\d#]", spelled) else spelled.replace("\u200b", " ").strip() or None
        return None

    def around(self, number: int | Decimal) -> str | None:
        """What is said around the digits of -7 or 7.7, such as "minus {}". Seven has one form in most languages."""
        for form in (COUNTING, *self.forms("cardinal")):
            spelled, seven = self.numeral(number, form), self.numeral(7, form)
            if spelled and seven and spelled.count(seven) == str(number).count("7"):
                return spelled.replace(seven, "{}")
        return None

    @cached_property
    def decimal_sign(self) -> str:
        return numbers.get_decimal_symbol(self.locale)

    @cached_property
    def units(self) -> dict[str, str]:
        """By their symbols, which include those in the language's own script."""
        own = {self._unit(5, unit, "short").format("").strip(): unit for unit in _METRIC.values()}
        return {symbol: unit for symbol, unit in own.items() if not symbol.isascii()} | _METRIC | _OTHER_UNITS

    def measure(self, count: Decimal, unit: str) -> str | None:
        """Such as "{} metros". It is None where the language has only a symbol."""
        template = self._unit(count, unit, "long")
        name = template.format("").strip()
        return template if name not in _METRIC | _OTHER_UNITS and any(map(str.isalpha, name)) else None

    def _unit(self, count: int | Decimal, unit: str, length: str) -> str:
        written = units.format_unit(count, unit, length, "0", self.locale)  # type: ignore[arg-type]
        return re.sub(r"\d+", "{}", written, count=1)

    @cached_property
    def currencies(self) -> dict[str, str]:
        """Codes by their signs and by themselves. In Mexico, $ is the peso."""
        own = {numbers.get_currency_symbol(code, self.locale).replace("\uffe5", "¥"): code for code in self._home}
        signs = _SIGNS | {sign: code for sign, code in own.items() if len(sign) > 1 or not sign.isalpha()}
        in_use = (numbers.get_territory_currencies(str(territory)) for territory in self.locale.territories)
        codes = {code: code for own in in_use for code in own}
        # In small letters, a code with a vowel may be a word.
        small = {code.lower(): code for code in codes if code in ("EUR", "USD") or not re.search("[AEIOUY]", code)}
        return codes | small | {sign.lower(): code for sign, code in signs.items()} | signs

    @cached_property
    def _home(self) -> list[str]:
        return numbers.get_territory_currencies(self.locale.territory or region_of(self._base, likely=True))

    def is_familiar(self, code: str) -> bool:
        return code in (*self._home, "EUR", "USD", "GBP", "CHF", "JPY")

    def currency(self, count: Decimal, code: str, *, with_country: bool) -> str:
        name = self._currency_name(code, count)
        words = re.split("[ -]", name)
        if with_country:
            return name
        if code in _NAMESAKES:
            namesake = re.split("[ -]", self._currency_name(_NAMESAKES[code], count))
            return " ".join(word for word in words if word in namesake) or name
        # The country's own currency is named after the language, as in "magyar forint".
        stem = (self.locale.language_name or name)[:4].lower()
        return " ".join(word for word in words if not word.lower().startswith(stem)) or name

    def _currency_name(self, code: str, count: Decimal) -> str:
        name = numbers.get_currency_name(code, count, self.locale)
        return name if self._base == "de" else name.lower()

    @cached_property
    def short_scales(self) -> dict[str, int]:
        """Such as a million by "mio". Those of a letter or two could be anything."""
        sizes = {self.scale(Decimal(5), size, "short"): size for size in (10**3, 10**6, 10**9)}
        short = {name: size for name, size in sizes.items() if name != self.scale(Decimal(5), size)}
        return {name.rstrip(".").lower(): size for name, size in short.items() if re.fullmatch(r"\w{3,4}\.?", name)}

    def scale(self, count: Decimal, size: int, length: Literal["short", "long"] = "long") -> str:
        """Such as "Millionen", in the form that follows ``count``."""
        patterns = self.locale.compact_decimal_formats[length]
        own = patterns.get(self.locale.plural_form(count), {}).get(str(size)) or patterns["other"].get(str(size))
        return re.sub("[0']", "", own.pattern).strip() if own else ""

    @cached_property
    def months(self) -> dict[int, str]:
        """As they stand in a date."""
        return dict(dates.get_month_names("wide", locale=self.locale))

    @cached_property
    def short_months(self) -> dict[str, str]:
        """The full names by their abbreviations, which have no full stop here."""
        short = dates.get_month_names("abbreviated", locale=self.locale)
        starts = [name[:3].lower() for name in self.months.values()]
        by_start = {name[:3].lower(): name for name in self.months.values() if starts.count(name[:3].lower()) == 1}
        return by_start | {short[number].rstrip(".").lower(): name for number, name in self.months.items()}

    def long_date(self, day: int, month: int, year: str) -> str:
        """Such as "5. März 2003"."""
        fields = defaultdict(str, d=str(day), dd=str(day), M=str(month), MMMM=self.months[month], y=year)
        return str(dates.get_date_format("long", self.locale).format) % fields

    def listing(self, count: int) -> str:
        """Such as "{}, {} y {}"."""
        return lists.format_list(["{}"] * count, locale=self.locale)
