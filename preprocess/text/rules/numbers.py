"""A number in the form that the words around it ask for, in a language other than English."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal

from preprocess.text.language import base_language
from preprocess.text.rules.cldr import COUNTING, Cldr
from preprocess.text.rules.conventions import CONVENTIONS, DECLINING, DIGITS, UNSURE, Conventions
from preprocess.text.rules.rule import Spoken, filled, guessed, in_turn, plain

MOST_DIGITS = 15  # of a number that is not read digit by digit
_NEARBY = 40  # characters
_NEXT_WORD = re.compile(r"\s?(?:mil\s(?=\w{4}))?([^\W\d_]+)")  # a number agrees with what its thousands count
_MASCULINE, _FEMININE, _NEUTER = "cardinal-masculine", "cardinal-feminine", "cardinal-neuter"
_YEAR = re.compile(r"(?:1[1-9]|20)\d\d")
_PREPOSITION = re.compile(r"\b[^\W\d]{1,5}\s$")  # or any word that is as short


class Numbers:
    """With ``keeps_digits``, the phonemiser gets the digits of a number that is said as in counting."""

    def __init__(self, language: str, *, keeps_digits: bool) -> None:
        self.cldr = Cldr(language)
        self.base = base_language(language)
        self.conventions = CONVENTIONS.get(self.base, Conventions())
        self.declines = self.base in DECLINING
        self._keeps_digits = keeps_digits

    def whole(self, number: int, form: str = COUNTING) -> Spoken:
        """Where no library has the numeral, the digits stay."""
        counting = self.cldr.numeral(number) or self._by_num2words(number) or str(number)
        spelled = self.cldr.numeral(number, form) or counting
        is_guess = form == UNSURE or (form.startswith("ordinal") and spelled == counting)
        for written, better in self.conventions.respelled.items():
            spelled, counting = (re.sub(written, better, x) for x in (spelled, counting))
        if self._keeps_digits and spelled == counting:
            return Spoken(spelled, str(number), is_guess)
        return Spoken(spelled, re.sub(f"({self.conventions.parted_after})\u00ad", r"\1 ", spelled), is_guess)

    def _by_num2words(self, number: int) -> str | None:
        """It has a few languages that CLDR lacks, such as Bengali and Telugu."""
        from num2words import num2words

        if not self.cldr.forms(COUNTING):
            with suppress(Exception):  # each of its languages fails in its own way on what it lacks
                return str(num2words(number, lang=self.base.ljust(3)))  # it would take "fil" for Finnish
        return None

    def digits(self, digits: str) -> Spoken:
        return in_turn(*(self.whole(int(digit)) for digit in digits))

    def counting(self, number: int, noun: str) -> Spoken:
        """The number that agrees with ``noun``. It is a guess where that matters and the noun's gender is not known."""
        genders = self.conventions.genders
        if not noun or re.fullmatch(self.conventions.no_nouns, noun, re.IGNORECASE):
            return self.whole(number)
        if not self._has_genders(number):
            return self.whole(number, _MASCULINE if genders else COUNTING)
        for pattern, form in genders.items():
            if re.fullmatch(pattern, noun, re.IGNORECASE):
                return self.whole(number, form)
        return guessed(self.whole(number, _MASCULINE if genders else COUNTING))

    def _has_genders(self, number: int) -> bool:
        numeral = self.cldr.numeral
        has_neuter = numeral(number % 100, _NEUTER) not in (None, numeral(number % 100, _MASCULINE))
        return has_neuter or numeral(number, _MASCULINE) != numeral(number, _FEMININE)

    def _listed_form(self, match: re.Match[str]) -> str | None:
        forms = self.conventions.forms
        return next((forms[x] for x in forms if re.compile(x).match(match.string, match.start("whole"))), None)

    def amount(self, match: re.Match[str], noun: str) -> Spoken:
        """``match`` has the groups sign, whole and decimals."""
        digits = re.sub(r"\D", "", match["whole"])
        form = self._listed_form(match) or form_after(match, self.conventions.cases)
        if len(digits) > MOST_DIGITS:
            spoken = guessed(self.digits(digits))
        elif match["decimals"]:
            spoken = self._decimal(int(digits), match["decimals"])
        elif digits.startswith("0") or form == DIGITS:
            spoken = self.digits(digits)
        elif form:
            spoken = self.whole(int(digits), form)
        else:
            spoken = self.counting(int(digits), noun)
            if self.declines and _PREPOSITION.search(text_before(match)) and not self.conventions.cases:
                spoken = guessed(spoken)
        return self._negative(spoken) if match["sign"] else spoken

    def in_sentence(self, match: re.Match[str]) -> Spoken:
        """A number that has no unit."""
        spoken = self.amount(match, next_word(match))
        if not _YEAR.fullmatch(match[0]) or self._listed_form(match):
            return spoken
        year = int(match[0])
        if self.declines:  # it is an ordinal in most of these
            return guessed(spoken)
        if year < 2000 and self.conventions.year != COUNTING:
            spoken = self.whole(year, self.conventions.year)
            return spoken._replace(cue=match[0]) if self._keeps_digits else spoken
        return self.whole(year) if spoken.is_guess else spoken  # a year agrees with no word

    def _decimal(self, whole: int, decimals: str) -> Spoken:
        point = self.conventions.point
        if self.base == "es" and self.cldr.decimal_sign == ".":
            point = "punto"
        fraction = in_turn(*(self.whole(int(group)) for group in self._groups(decimals)))
        if point:
            spoken = in_turn(self.whole(whole), plain(point), fraction)
        elif between := self.cldr.around(Decimal("7.7")):
            spoken = filled(between, self.whole(whole), fraction)
            spoken = guessed(spoken) if self.declines else spoken  # most of these say "wholes" and "tenths"
        else:
            spoken = guessed(in_turn(self.whole(whole), fraction))
        if not self._keeps_digits:
            return spoken
        return spoken._replace(cue=f"{whole}{self.cldr.decimal_sign}{decimals}")

    def _groups(self, decimals: str) -> list[str]:
        """A leading zero is said by itself."""
        longest = self.conventions.decimals_as_number
        size = longest if len(decimals) <= longest else 2
        return re.findall(rf"0|\d{{1,{size}}}", decimals) if longest else list(decimals)

    def _negative(self, spoken: Spoken) -> Spoken:
        template = self.cldr.around(-7)
        return filled(template, spoken) if template else Spoken(spoken.words, f"-{spoken.cue}", True)

    def with_ending(self, number: int, ending: str, kinds: Sequence[str] = ("ordinal", "cardinal")) -> Spoken | None:
        """The form that ends so, as "quinta" does for 5a."""
        for form in (form for kind in kinds for form in self.cldr.forms(kind)):
            if (self.cldr.numeral(number, form) or "").replace("\u00ad", "").endswith(ending):
                return self.whole(number, form)
        return None

    def ordinal(self, number: int) -> Spoken:
        """In its plainest form, which is a guess if there are others."""
        forms = self.cldr.forms("ordinal")
        spoken = self.whole(number, forms[0] if forms else COUNTING)
        return spoken if len(forms) == 1 else guessed(spoken)


def next_word(match: re.Match[str]) -> str:
    following = _NEXT_WORD.match(match.string, match.end())
    return following[1] if following else ""


def text_before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - _NEARBY, 0) : match.start()]


def form_after(match: re.Match[str], forms: Mapping[str, str]) -> str | None:
    """The form that the words before the match ask for."""
    before = text_before(match)
    return next((form for words, form in forms.items() if re.search(rf"(?i)\b(?:{words})\s$", before)), None)
