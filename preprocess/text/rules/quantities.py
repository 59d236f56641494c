"""How dates, times, money, measures, ordinals and abbreviations are spoken in languages other than English."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache, partial

from preprocess.text.rules.cldr import HOUR, MINUTE, SECOND
from preprocess.text.rules.conventions import BEFORE_CLOCK, DOTTED_ORDINALS, ORDINAL_DAYS
from preprocess.text.rules.numbers import MOST_DIGITS, Numbers, form_after, next_word, text_before
from preprocess.text.rules.rule import Rule, Spoken, filled, first_reading, guessed, in_turn, plain, roman_value

_LETTER = r"[^\W\d_\u2e80-\ud7af]"  # but not of Chinese, Japanese or Korean, which need no space after a unit
_END = rf"(?!{_LETTER}|\d|['-]{_LETTER})"
_STOP = r"(?:\.(?![^\w€$£₽]*$))?"  # an abbreviation's full stop, unless it also ends the text
_SIGN = r"(?P<sign>(?<![^\s(\u2e80-\u9fff\uff0c])[-\u2212])?"
_SCALE_WORDS = r"(?:m|b|tr)il[hijl]\w+|mil\b|милли\w+|[万萬亿億만억]"
# Seven digits or more, which start as no amount does: with a country's or an area's code, or in uneven groups.
_TELEPHONE = (
    r"(?<![\d.,:-])(?:(?<=\+)(?=(?:\D{0,2}\d){10})|(?=\(\d{2,5}\) ?\d{3}|0\d|\d{1,3}-\d{2,4}-\d\d"
    r"|(?:\d{2,3} ){2,3}(?:\d\d|\d{4})\b))(?:\(?\d(?:[-/ ()]{0,2}\d){6,14}|0\d(?:\.\d\d){4})(?![.,:]?\d)"
)
_ROMAN = r"(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})"
_VULGAR_FRACTION = r"[\u00bc-\u00be\u2150-\u215e]"
_LONGEST_RUN = 40  # of digits that are read in one breath
_SINGULAR_ARTICLE = re.compile(r"(?i)\b(?:[ei]l|al|del|nel|[adn]?o|su|un|um)\s$")
_MILLION = 10**6
_COUNTS_BY_CHARACTER = ("zh", "ja", "ko")


@cache
def rules(language: str, *, keeps_digits: bool) -> list[Rule]:
    """At each place in a text, the first that gives words is used."""
    return _Quantities(language, keeps_digits=keeps_digits).rules


class _Quantities(Numbers):
    def __init__(self, language: str, *, keeps_digits: bool) -> None:
        super().__init__(language, keeps_digits=keeps_digits)
        self._abbreviations = {_key(short): full for short, full in self.conventions.abbreviations.items()}
        self.rules: list[Rule] = [(re.compile(pattern), spoken) for pattern, spoken in self._patterns()]

    def _patterns(self) -> list[tuple[str, Callable[[re.Match[str]], Spoken | None]]]:
        whole = _whole_number(self.cldr.decimal_sign)
        number = rf"{_SIGN}(?P<whole>{whole})(?:[.,\u066b](?P<decimals>\d{{1,{_LONGEST_RUN}}})(?![.,]?\d))?"
        currency = rf"(?P<currency>{_any_of(self.cldr.currencies)})"
        month = rf"(?P<month>(?i:{_any_of(self.cldr.months.values())}|{_any_of(self.cldr.short_months)}))"
        clock_word = rf"\s?(?:{self.conventions.clock_words or '(?!)'}){_END}"
        short_scale = rf"(?i:{_any_of(self.cldr.short_scales)})\b{_STOP}"
        scale = rf"(?:\s?(?P<scale>{short_scale}|(?i:{_SCALE_WORDS})|M(?=[€$])))?"
        dollars = (self.cldr.currency(Decimal(2), code, with_country=False) for code in ("USD", "MXN"))
        until = rf"\s?[-\u2013]\s?\d\d?\.\d\d{clock_word}"
        hour, minute = r"(?P<hour>[01]?\d|2[0-4])", r"(?P<minute>[0-5]\d)"
        ending = rf"\.?[ºªᵉᵒᵃʳ]+|[-:]{_LETTER}{{1,4}}|'{_LETTER}{{3,}}|{self.conventions.endings or '(?!)'}"
        return [
            *((pattern, partial(self._rewritten, way)) for pattern, way in self.conventions.rewrites.items()),
            (r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?![-/.]?\d)", self._date),
            (r"(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2(?P<year>\d{4})(?![-/.]?\d)", self._date),
            (r"(?P<day>\d\d)([/.])(?P<month>\d\d)\2(?P<year>\d\d)(?![-/.]?\d)", self._date),
            (rf"(?P<day>[0-3]?\d)(?P<dot>\.)?\s?(?P<of>de\s)?{month}{_END}(?P<stop>\.(?=\s?\d))?", self._day),
            (rf"{hour}:{minute}(?::(?P<second>[0-5]\d))?(?!:?\d)(?:{clock_word})?", self._time),
            (rf"{hour}\.{minute}(?:{clock_word}|(?=\s?[ap]\.?\s?m{_END}|{until}))", self._time),
            (rf"(?=0\d){hour}(?P<minute>)\s?h{_END}", self._time),
            (rf"{hour}\s?h\s?{minute}(?:\s?min)?{_END}", self._time),
            (  # the sign is not said where the currency is also named, as in "$20 pesos"
                rf"\$\s?(?P<rest>{number}{scale}\s(?:de\s)?(?:{_any_of(dollars)}|{currency})){_END}",
                partial(self._rewritten, r"\g<rest>"),
            ),
            (rf"(\d+)\s?([€$£])(\d\d){_END}", partial(self._rewritten, r"\1,\3 \2")),
            (rf"{currency}\s?{number}(?:[.,]-)?{scale}", self._money),
            (rf"{number}(?:[.,]-)?{scale}\s?{currency}{_END}(?:\.(?=,|\s[a-z\u0430-\u044f]))?", self._money),
            (rf"{number}{scale}\s?(?P<unit>°\s[CF]|{_any_of(self.cldr.units)}){_END}", self._measure),
            (rf"{number}\s?(?P<scale>{short_scale})", partial(self._of, template="{}")),
            (rf"{hour}\.{minute}(?![.,]?\d)", self._time_with_stop),
            (r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?!\d)(?P<year>)", self._date_without_year),
            (_TELEPHONE, self._telephone),
            (rf"(?P<unit>%){number}(?P<scale>)", self._measure),
            (rf"(?P<whole>{whole}|{_ROMAN})(?P<ending>{ending}){_END}", self._with_ending),
            (rf"(?P<whole>\d{{1,3}}|1000)\.(?=\s?{_LETTER}|\s?$)", self._dotted_ordinal),
            (
                rf"(?:(?P<whole>\d{{1,3}})\s?)??(?P<part>(?<!\d)\d/(?:10|\d)(?![\d/])|{_VULGAR_FRACTION})",
                self._fraction,
            ),
            (r"(?<=\d)[-\u2013~\u301c](?=\d)", self._range),
            (number, self._number),
            (rf"{_ROMAN}{_END}", self._roman),
            (rf"(?:{_abbreviations(self.conventions.abbreviations)})", self._abbreviation),
        ]

    def _date(self, match: re.Match[str]) -> Spoken | None:
        day, month = int(match["day"]), int(match["month"])
        if month > 12:
            day, month = month, day
        if not (1 <= month <= 12 and 1 <= day <= 31):
            return None
        written = self.cldr.long_date(day, month, match["year"])
        return self._reread(text_before(match), written)

    def _date_without_year(self, match: re.Match[str]) -> Spoken | None:
        return self._date(match) if form_after(match, self.conventions.ordinals) else None

    def _rewritten(self, way: str, match: re.Match[str]) -> Spoken:
        return self._reread(text_before(match), match.expand(way))

    def _reread(self, before: str, written: str) -> Spoken:
        """``written`` by the same rules, as if it stood in the text."""
        text = before + written
        position = len(before)
        parts = []
        while position < len(text):
            spoken, position = first_reading(self.rules, text, position) or _as_it_is(text, position)
            parts.append(spoken)
        return in_turn(*parts)

    def _day(self, match: re.Match[str]) -> Spoken | None:
        day, written = int(match["day"]), match["month"]
        month = self.cldr.short_months.get(written.lower(), written)
        is_full = written.lower() in map(str.lower, self.cldr.months.values())
        # Without a year, an abbreviation may be a word of its own, as "mar" and "set" are.
        if not day or not (is_full or re.match(r"\.?\s?\d", match.string[match.end("month") :][:3])):
            return None
        if match["dot"] and self.base in DOTTED_ORDINALS:
            spoken = self._ordinal_after(match, day)
        elif day == 1 and self.conventions.first_day:
            spoken = plain(self.conventions.first_day)
        elif self.conventions.forms:
            return None
        elif self.base in ORDINAL_DAYS:
            spoken = guessed(self.ordinal(day))
        else:
            spoken = self.whole(day)
        has_of = match["of"] or " de " in self.cldr.long_date(1, 1, "")[:5]
        return in_turn(spoken, plain(f"de {month.removeprefix('de ')}" if has_of and "\u2019" not in month else month))

    def _time(self, match: re.Match[str]) -> Spoken:
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        if second := int(match.groupdict().get("second") or 0):
            parts = self._counted(hour, HOUR), self._counted(minute, MINUTE), self._counted(second, SECOND)
            return filled(self.cldr.listing(3).replace(",", ""), *parts)
        if not self.conventions.clock:
            return Spoken(in_turn(*map(self.whole, (hour, minute))).words, f"{hour}:{minute:02}", True)
        hours = self.whole(hour, self.conventions.hour if hour <= 12 else "numbering")
        name = self.conventions.minutes.get(minute)
        minutes = plain(name) if name else self.whole(minute)
        return filled(self.conventions.clock[1 if minute else 0], hours, self._counted(hour, HOUR), minutes)

    def _time_with_stop(self, match: re.Match[str]) -> Spoken | None:
        is_time = self.cldr.decimal_sign != "." and BEFORE_CLOCK.search(text_before(match))
        return self._time(match) if is_time else None

    def _telephone(self, match: re.Match[str]) -> Spoken:
        """Speakers group the digits as they like, so only pairs are sure."""
        groups = re.findall(r"\d+", match[0])
        if self.base in _COUNTS_BY_CHARACTER:
            return self.digits("".join(groups))
        parts = [self.digits(x) if x[0] == "0" or len(x) > 3 else self.whole(int(x)) for x in groups]
        spoken = in_turn(*parts)
        return spoken if max(map(len, groups)) == 2 else guessed(spoken)

    def _counted(self, number: int, unit: str) -> Spoken:
        template = self.cldr.measure(Decimal(number or 2), unit) or "{}"
        return filled(template, self.counting(number, _noun(template)))

    def _money(self, match: re.Match[str]) -> Spoken | None:
        code = self.cldr.currencies[match["currency"]]
        digits = re.sub(r"\D", "", match["whole"])
        decimals = (match["decimals"] or "").rstrip("0")
        may_be_word = match.string.isupper() and match["currency"] == code and code.lower() not in self.cldr.currencies
        is_name = match[0].startswith(code) and not match["decimals"] and not self.cldr.is_familiar(code)  # TOP 10
        if len(digits) > MOST_DIGITS or may_be_word or is_name:
            return None
        if match["scale"] or match["sign"] or len(decimals) > 2 or not match["decimals"]:
            return self._of(match, self._currency(match, code, _count(match)))
        whole = int(digits)
        cents = int(decimals.ljust(2, "0"))
        template = self._currency(match, code, Decimal(whole))
        large = filled(template, self.counting(whole, _noun(template)))
        if not cents:
            return large
        names = self.conventions.cents.get(code) or self.conventions.cents.get("")
        if not names and (not whole or self.base in _COUNTS_BY_CHARACTER):
            return self._of(match, self._currency(match, code, _count(match)))
        if not names:
            return in_turn(large, self.whole(cents))
        small = in_turn(self.whole(cents, "cardinal-masculine"), plain(_in_number(names, cents)))
        return filled(self.conventions.with_cents, large, small) if whole else small

    def _currency(self, match: re.Match[str], code: str, count: Decimal) -> str:
        """Such as "{} euros"."""
        if code in self.conventions.names:
            return self.conventions.names[code]
        with_country = match["currency"].upper() in (code, "US$")
        name = self.cldr.currency(count, code, with_country=with_country)
        return "{} " + (name.split()[0] if self.conventions.is_noun_first and not with_country else name)

    def _measure(self, match: re.Match[str]) -> Spoken | None:
        symbol = re.sub(r"\s", "", match["unit"])
        if symbol == "°" and self._stands_for_ordinal(match):
            ordinal = self.with_ending(int(re.sub(r"\D", "", match["whole"])[:MOST_DIGITS]), "o")
            return ordinal and guessed(ordinal)
        if symbol == "ha" and next_word(match):  # it is also a verb
            return None
        unit = self.cldr.units[symbol]
        template = self.conventions.names.get(unit) or self.cldr.measure(_count(match), unit)
        return self._of(match, template) if template else None

    def _stands_for_ordinal(self, match: re.Match[str]) -> bool:
        """A degree sign is often typed for º, as in "el 2° piso"."""
        if self.base not in ("es", "it", "pt") or match["decimals"] or match["sign"]:
            return False
        return bool(_SINGULAR_ARTICLE.search(text_before(match))) or next_word(match) in self.cldr.months.values()

    def _of(self, match: re.Match[str], template: str) -> Spoken:
        """The matched amount of what ``template`` names."""
        scale = match["scale"] or ""
        if size := _MILLION if scale == "M" else self.cldr.short_scales.get(_key(scale)):
            scale = self.cldr.scale(_amount(match), size)
        amount = in_turn(self.amount(match, scale or _noun(template)), plain(scale))
        is_millions = len(scale) > len("mil") or (not scale and _count(match) and not _count(match) % _MILLION)
        if is_millions and self.conventions.of and _noun(template) not in ("", "por", "pour", "percento"):
            template = template.replace("{}", f"{{}} {self.conventions.of}")
            if self.base == "fr":
                template = re.sub(r" de\s(?=[aeiou])", " d'", template)
        spoken = filled(template, amount)
        # CLDR names a unit in the nominative. After a preposition, only the form that follows five may be right.
        is_declined = form_after(match, self.conventions.cases)
        return guessed(spoken) if is_declined and self.cldr.locale.plural_form(_amount(match)) != "many" else spoken

    def _with_ending(self, match: re.Match[str]) -> Spoken | None:
        written = match["whole"]
        if len(written) > MOST_DIGITS or (written in ("I", "V", "X") and match["ending"] not in ("er", "e", "º")):
            return None
        number = roman_value(written) if written.isalpha() else int(re.sub(r"\D", "", written))
        ending = unicodedata.normalize("NFKC", match["ending"]).lstrip(".-:'").replace("eme", "ème")
        if written.isalpha() and self.base != "fr" and match["ending"].isascii():  # such as Via or Xa
            return None
        spoken = self.with_ending(number, ending)
        may_be_case = self.declines and match["ending"][0] in "-:"
        if spoken and may_be_case and self.with_ending(number, ending, ["cardinal"]):
            return guessed(spoken)
        return spoken

    def _dotted_ordinal(self, match: re.Match[str]) -> Spoken | None:
        """The full stop may as well end a sentence, unless the words around it show otherwise."""
        if self.base not in DOTTED_ORDINALS:
            return None
        is_first = not text_before(match).strip()
        has_article = form_after(match, self.conventions.ordinals)
        if has_article or next_word(match).islower() or is_first:
            return self._ordinal_after(match, int(match["whole"]))
        return None

    def _ordinal_after(self, match: re.Match[str], number: int) -> Spoken:
        if not self.conventions.ordinals:
            return self.ordinal(number)
        if form := form_after(match, self.conventions.ordinals):
            return self.whole(number, form)
        alone = self.whole(number, "ordinal-r")
        is_bare_date = "month" in match.groupdict() and not re.search(r"\b[a-z]+\s$", text_before(match))
        return alone if is_bare_date else guessed(alone)

    def _fraction(self, match: re.Match[str]) -> Spoken | None:
        above, below = map(int, re.split("[/\u2044]", unicodedata.normalize("NFKC", match["part"])))
        if not self.conventions.part_endings or not 0 < above < below:
            return None
        stem = self.ordinal(below).words[:-1]
        names = self.conventions.parts.get(below) or "/".join(stem + x for x in self.conventions.part_endings)
        part = in_turn(self.whole(above, "cardinal-masculine"), plain(_in_number(names, above)))
        return filled(self.cldr.listing(2), self.whole(int(match["whole"])), part) if match["whole"] else part

    def _range(self, match: re.Match[str]) -> Spoken | None:
        """A score or a telephone number is written alike, so the word is a guess."""
        first = re.search(r"(?<![\d-])\d+$", text_before(match))
        last = re.compile(r"\d{1,15}(?![\d-])").match(match.string, match.end())
        if self.conventions.to and first and last and int(first[0]) < int(last[0]):
            return guessed(plain(self.conventions.to))
        return None

    def _number(self, match: re.Match[str]) -> Spoken:
        """One that touches letters or other numbers, as in 3D or 1.2.3, is a guess. So is another region's point."""
        spoken = self.in_sentence(match)
        touches_next = re.compile(rf"['-]?{_LETTER}|[.,:/]\d").match(match.string, match.end())
        touches_last = re.search(r"\d[.,:/]$", text_before(match))
        has_other_point = self.cldr.decimal_sign == "," and match[0].endswith(f".{match['decimals']}")
        return guessed(spoken) if touches_next or touches_last or has_other_point else spoken

    def _roman(self, match: re.Match[str]) -> Spoken | None:
        """Its form depends on what it numbers, and it may be initials, so it is a guess."""
        last_ordinal = self.conventions.last_roman_ordinal
        if len(match[0]) < 2 or match.string.isupper():
            return None
        if last_ordinal is None:  # the phonemiser may know it
            return guessed(plain(match[0]))
        number = roman_value(match[0])
        return guessed(self.ordinal(number) if number <= last_ordinal else self.whole(number))

    def _abbreviation(self, match: re.Match[str]) -> Spoken | None:
        full = self._abbreviations.get(_key(match[0]))
        return plain(full) if full else None


def _as_it_is(text: str, start: int) -> tuple[Spoken, int]:
    """Up to the next word or number, which starts at the place that is also given."""
    boundary = re.compile(r"(?<=\s)\S|\d").search(text, start + 1)
    end = boundary.start() if boundary else len(text)
    return plain(text[start:end].replace(".", "")), end


def _whole_number(decimal_sign: str) -> str:
    """Before three digits, a space or the other of point and comma divides thousands. Either does if it is repeated."""
    other = "." if decimal_sign == "," else ","
    divider = rf"[{other} '\u066c\u00a0\u2009\u202f]"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:\.\d{{3}}){{2,9}}|(?:,\d{{3}}){{2,9}}|(?:{divider}\d{{3}}){{1,9}})"
    in_lakhs = r"[1-9]\d?(?:,\d\d){1,9},\d{3}"
    return rf"(?:{grouped}|{in_lakhs})(?!\d)|\d{{1,{_LONGEST_RUN}}}"


def _any_of(texts: Iterable[str]) -> str:
    """A pattern that tries the longest first."""
    usable = [text for text in texts if text and not text[0].isdecimal()]
    return "|".join(map(re.escape, sorted(usable, key=len, reverse=True))) or "(?!)"


def _abbreviations(written: Iterable[str]) -> str:
    """One of several parts needs neither its spaces nor its last full stop. Only the shortest must keep their case."""
    patterns = []
    for short in sorted(written, key=len, reverse=True):
        stem = short.removesuffix(".")
        pattern = re.escape(stem).replace(r"\ ", r"\s?")
        if len(stem) > 2 or stem.islower():
            pattern = f"(?i:{pattern})"
        if not short.endswith("."):
            patterns.append(rf"{pattern}(?!{_LETTER}|')")
        elif "." in stem:
            patterns.append(pattern + _END + _STOP)
        else:
            patterns.append(rf"{pattern}(?=\.){_STOP}")
    return "|".join(patterns) or "(?!)"


def _key(abbreviation: str) -> str:
    return re.sub(r"[\s.]", "", abbreviation).lower()


def _count(match: re.Match[str]) -> Decimal:
    """What decides the grammatical number of the unit."""
    return Decimal(_MILLION) if match["scale"] else _amount(match)


def _amount(match: re.Match[str]) -> Decimal:
    digits = re.sub(r"\D", "", match["whole"])[-MOST_DIGITS:]
    return Decimal(f"{digits}.{match['decimals'][:6]}" if match["decimals"] else digits)


def _noun(template: str) -> str:
    words = template.format("").split()
    return words[0] if words else ""


def _in_number(names: str, count: int) -> str:
    singular, plural = names.split("/")
    return singular if count == 1 else plural
