"""The habits of reading that CLDR does not record. A language that has no entry gets what CLDR alone gives."""
# ruff: noqa: RUF001

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from preprocess.text.rules.cldr import COUNTING


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """A form is one of CLDR's sets of rules for numerals. Patterns are tried in their order."""

    point: str = ""  # the word for the decimal sign
    decimals_as_number: int = 0  # so many decimals are read as one number, and more in pairs; with 0, one by one
    year: str = COUNTING  # the form of 1100 to 1999 where they count nothing
    parted_after: str = "(?!)"  # espeak-ng gets a long numeral in parts, since it misreads the whole
    respelled: Mapping[str, str] = field(default_factory=dict)  # a pattern in CLDR's numerals, and what is written
    genders: Mapping[str, str] = field(default_factory=dict)  # a number's form by the pattern of its noun
    no_nouns: str = ""  # the common words that follow a number and are not counted by it
    forms: Mapping[str, str] = field(default_factory=dict)  # by the pattern of the number with what follows it
    cases: Mapping[str, str] = field(default_factory=dict)  # a number's form by the pattern of the words before it
    ordinals: Mapping[str, str] = field(default_factory=dict)  # likewise, of one that is written with a full stop
    endings: str = ""  # those that make an ordinal of the digits that they touch
    first_day: str = ""  # of a month
    last_roman_ordinal: int | None = None  # a higher Roman numeral is read as a cardinal
    clock: tuple[str, str] | None = None  # on the hour, and with minutes; {0} is the hour, {1} that with its unit
    hour: str = COUNTING  # its form
    clock_words: str = ""  # that are written after a time
    minutes: Mapping[int, str] = field(default_factory=dict)  # those that have a name
    cents: Mapping[str, str] = field(default_factory=dict)  # singular/plural by currency, and under "" for any other
    with_cents: str = "{} {}"
    of: str = ""  # between millions and what they count
    is_noun_first: bool = False  # in the name of a currency
    names: Mapping[str, str] = field(default_factory=dict)  # of units and currencies, where CLDR's is not what is said
    parts: Mapping[int, str] = field(default_factory=dict)  # singular/plural of the denominators that are no ordinals
    part_endings: tuple[str, str] | None = None  # that replace the last vowel of an ordinal to make a denominator
    to: str = ""  # in a range
    rewrites: Mapping[str, str] = field(default_factory=dict)  # a pattern, and a way to write it that the rules read
    abbreviations: Mapping[str, str] = field(default_factory=dict)


def _pairs(table: str) -> dict[str, str]:
    return dict(pair.strip().split("=") for pair in table.split(";"))


_MASCULINE, _FEMININE = "cardinal-masculine", "cardinal-feminine"
DIGITS = "digits"  # in place of a form: one by one
UNSURE = "unsure"  # in place of a form: as in counting, which is a guess
_PERCENT = "concentr-percent"
# These write an ordinal as a number with a full stop.
DOTTED_ORDINALS = ("bs", "cs", "da", "de", "et", "fi", "fo", "hr", "hu", "is", "lv", "no", "pl", "sk", "sl", "sr", "tr")
# In these, a preposition puts a number into a case that its digits do not show.
DECLINING = ("be", "bs", "cs", "et", "fi", "hr", "lt", "lv", "pl", "ru", "sk", "sl", "sr", "uk")
ORDINAL_DAYS = (*DECLINING, "bg", "mk", "sv")  # even without a full stop
# After these words, of several languages, 8.30 is a time.
BEFORE_CLOCK = re.compile(r"(?i)\b(?:um|ab|bis|om|ore|d?alle|las?|às|kl\.?|klo|kello|pukul|jam|saat|godz\.)\s$")
_SMALL_FRACTION = r"(?<![\d/])([1-9])/([2-9]|10)(?![\d/])"
_NOT_COUNTED = "[月日号號楼樓班级級路期季比和与與或加减減乘除等是的到至]|年[级級]|分之"
# What follows a Korean counter. Another syllable would make it the start of a longer word.
_KOREAN_PARTICLE = "(?:[^가-힣]|$|[이가은는을를에의와과도만로으씩째쯤입인였예부까정반밖뿐짜당나요])"

CONVENTIONS = {
    "de": Conventions(
        point="Komma",
        year="numbering-year",
        parted_after=".",
        genders={
            r".*(ung|heit|keit|schaft|ion|tät|ik|[^s]e|Uhr|Mark|Frau|Person|Nacht|Stadt)": _FEMININE,
            r".*(er|el|en|lein|um|ent|Jahr|Tag|Monat|Mal|Euro|Dollar|Pfund|gramm|Grad|Kind|Mann)": _MASCULINE,
        },
        no_nouns=r"(?-i:[a-zäöü].*)",
        forms={r"1\s?Uhr|\d01\s[A-ZÄÖÜ]": _MASCULINE},
        ordinals={
            r"(an|auf|aus|bei|hinter|in|mit|nach|seit|unter|von|vor|während|zu) der": "ordinal-n",
            r"\d+\.\sbis|am|im|vom|zu[mr]|beim|de[mns]|(k|m|d|s)?eine[mnrs]|(ihr|unser|dies|jed)e[mns]": "ordinal-n",
            r"der|die|das|ins|(k|m|d|s)?eine|(ihr|unser|dies|jed)e": "ordinal",
            r"(k|m|d|s)?ein|ihr|unser|als": "ordinal-r",
        },
        endings="s?te[mnrs]?",
        last_roman_ordinal=39,
        clock=("{0} Uhr", "{0} Uhr {2}"),
        hour=_MASCULINE,
        clock_words="Uhr|h",
        cents={"": "Cent/Cent", "GBP": "Penny/Pence", "CHF": "Rappen/Rappen"},
        parts={2: "halb/halbe"},
        part_endings=("el", "el"),
        to="bis",
        abbreviations=_pairs(
            "z. B.=zum Beispiel; d. h.=das heißt; u. a.=unter anderem; usw.=und so weiter; bzw.=beziehungsweise;"
            "ca.=zirka; Dr.=Doktor; Prof.=Professor; Nr.=Nummer; Str.=Straße; evtl.=eventuell; ggf.=gegebenenfalls;"
            "inkl.=inklusive; vgl.=vergleiche; Abs.=Absatz; v. Chr.=vor Christus; n. Chr.=nach Christus"
        ),
    ),
    "es": Conventions(
        point="coma",
        decimals_as_number=2,
        genders={
            r"(mano|[fm]oto|radio)s?|flor(es)?": _FEMININE,
            r"(día|mapa|planeta|.*(ble|gra|dio|te|cli|poe)ma)s?|.*(os?|or(es)?|aje)|mes(es)?|mil|.*llones|.*llón"
            r"|dólar(es)?|hombres?|país(es)?": _MASCULINE,
            r".*(as?|[cs]ión|[cs]iones|[dt]ad(es)?)|vez|veces|mujer(es)?|noches?|partes?": _FEMININE,
        },
        no_nouns="a|al|con|de|del|el|en|es|entre|era|fue|hasta|la|las|los|más|menos|o|para|por|que|se|son|y",
        endings="er|[rdtvmn]?[oa]s?",
        rewrites={
            r"(?i)((?:[89]|1[01])(?::\d\d)?)\s?p\.?\s?m\b(?:\.(?!\W*$))?": r"\1 de la noche",
            r"(?i)(\d\d?(?::\d\d)?)\s?([ap])m\b": r"\1 \2.m",
        },
        first_day="primero",
        last_roman_ordinal=10,
        clock=("{0}", "{0} y {2}"),
        hour=_FEMININE,
        clock_words="horas|hrs?|h",
        minutes={15: "cuarto", 30: "media"},
        cents={"": "centavo/centavos", "EUR": "céntimo/céntimos", "GBP": "penique/peniques"},
        of="de",
        is_noun_first=True,
        parts={2: "medio/medios", 3: "tercio/tercios"},
        part_endings=("o", "os"),
        to="a",
        abbreviations=_pairs(
            "Sr.=señor; Sra.=señora; Srta.=señorita; Dr.=doctor; Dra.=doctora; Ud.=usted; Uds.=ustedes; etc.=etcétera;"
            "EE. UU.=Estados Unidos; pág.=página; núm.=número; n.º=número; nº=número; Avda.=avenida;"
            "p. ej.=por ejemplo; a. C.=antes de Cristo; d. C.=después de Cristo; a. m.=de la mañana; p. m.=de la tarde"
        ),
    ),
    "fr": Conventions(
        point="virgule",
        decimals_as_number=3,
        genders={
            r"(.*(ion|té|ée|ure|nce|tte|lle|ine|ie|nne|nde|ute)(?<!illion))s?": _FEMININE,
            r"(fois|nuit|femme|page|voix|maison|main|mer|fleur)s?": _FEMININE,
            r"(.*([^e]|age|mètre|gramme|litre|ème)|homme)s?": _MASCULINE,
        },
        no_nouns="à|au|avec|dans|de|des|du|en|est|et|la|le|les|ou|par|pour|sur",
        endings="ers?|è?res?|i?[èe]mes?|es?",
        rewrites={r"2nd(e?s?)\b": r"second\1"},
        first_day="premier",
        last_roman_ordinal=1,
        clock=("{1}", "{1} {2}"),
        clock_words="heures?|h",
        cents={"": "centime/centimes", "USD": "cent/cents", "CAD": "cent/cents", "GBP": "penny/pence"},
        of="de",
        is_noun_first=True,
        parts={2: "demi/demis", 3: "tiers/tiers", 4: "quart/quarts"},
        part_endings=("e", "es"),
        to="à",
        abbreviations=_pairs(
            "M.=monsieur; MM.=messieurs; Mme=madame; Mlle=mademoiselle; Dr=docteur; Dr.=docteur; St=saint; Ste=sainte;"
            "etc.=et cetera; n°=numéro; p. ex.=par exemple; av. J.-C.=avant Jésus-Christ; apr. J.-C.=après Jésus-Christ"
        ),
    ),
    "it": Conventions(
        point="virgola",
        parted_after="cento|mille|mila",
        decimals_as_number=2,
        genders={
            r"(z|s[^aeiou]|gn|ps).*[oi]": COUNTING,
            r".*(a|ione|tà)(?<!ilione)(?<!ema)(?<!amma)": _FEMININE,
            r".*(o|i|ore|ilione)|mese": _MASCULINE,
        },
        no_nouns="a|al|che|con|da|del|della|di|e|è|il|in|la|o|per|percento|su",
        endings="[oa]",
        first_day="primo",
        last_roman_ordinal=39,
        clock=("{0}", "{0} e {2}"),
        hour=_FEMININE,
        minutes={15: "un quarto", 30: "mezza"},
        cents={"": "centesimo/centesimi", "GBP": "penny/penny"},
        with_cents="{} e {}",
        of="di",
        is_noun_first=True,
        parts={2: "mezzo/mezzi"},
        part_endings=("o", "i"),
        abbreviations=_pairs(
            "sig.=signor; sig.ra=signora; dott.=dottor; dott.ssa=dottoressa; prof.=professor; avv.=avvocato;"
            "ecc.=eccetera; pag.=pagina; ad es.=ad esempio; a. C.=avanti Cristo; d. C.=dopo Cristo"
        ),
    ),
    "pt": Conventions(
        point="vírgula",
        genders={
            r"(dia|mapa|planeta|.*(ble|gra|dio|te|cli|poe)ma)s?|.*(os?|or(es)?|lhões)(?<!ção)|mês|meses|mil|real|reais"
            r"|dólar(es)?|home(m|ns)": _MASCULINE,
            r".*(as?|ção|ções|dades?|agem|agens)|vez(es)?|mulher(es)?|noites?|partes?": _FEMININE,
        },
        no_nouns="a|à|ao|as|às|até|com|da|das|de|do|dos|e|é|em|era|na|no|o|os|ou|para|por|que",
        endings="[oa]",
        first_day="primeiro",
        last_roman_ordinal=10,
        clock=("{1}", "{1} e {2}"),
        clock_words="horas?|h|min",
        cents={"": "centavo/centavos", "EUR": "cêntimo/cêntimos"},
        with_cents="{} e {}",
        of="de",
        is_noun_first=True,
        parts={2: "meio/meios", 3: "terço/terços"},
        part_endings=("o", "os"),
        to="a",
        abbreviations=_pairs(
            "Sr.=senhor; Sra.=senhora; Dr.=doutor; Dra.=doutora; Prof.=professor; Av.=avenida; etc.=et cetera;"
            "pág.=página; n.º=número; nº=número; a. C.=antes de Cristo; d. C.=depois de Cristo"
        ),
    ),
    "nl": Conventions(
        point="komma",
        decimals_as_number=2,
        year="numbering-year",
        parted_after="n|honderd|duizend",
        respelled={"^een$": "één"},  # without its accents it is the article
        endings="ste|de|e",
        last_roman_ordinal=39,
        clock=("{0} uur", "{0} uur {2}"),
        clock_words="uur|u",
        to="tot",
        abbreviations=_pairs(
            "bijv.=bijvoorbeeld; o. a.=onder andere; d. w. z.=dat wil zeggen; enz.=enzovoort; dhr.=de heer;"
            "mevr.=mevrouw; dr.=dokter; nr.=nummer; ca.=circa"
        ),
    ),
    "ru": Conventions(
        forms={
            r"\d{3,4}\s?году": "ordinal-masculine-locative",
            r"\d{4}\s?года|\d\d?\s(январ|феврал|март|апрел|ма(?=я)|июн|июл|август|(сент|окт|но)ябр|декабр)[ая]": (
                "ordinal-masculine-genitive"
            ),
            r"\d{4}\s?год": "ordinal-masculine",
            r"\d+\s\w+[аяь]ми\b": f"{_MASCULINE}-ablative",
            r"\d+\s\w+[ая]х\b": f"{_MASCULINE}-locative",
            r"(?<=\b[СсОо]\s)\d": UNSURE,
        },
        genders={
            r"(час|год|раз|человек|доллар|.*метр|.*грамм|процент|градус|миллион|миллиард)а?|рубл[ья]|дня|день|евро": (
                _MASCULINE
            ),
            r"(минут|секунд|тысяч|недел|копейк)[аыия]|.*[иы]": _FEMININE,
        },
        rewrites={r"(?<=\b[Вв] )(\d{4})\s?г\b": r"\1 году", r"(\d{4})\s?г(?=\.)": r"\1 года"},
        last_roman_ordinal=39,
        respelled={r"(тр|четыр)е(?=х|м\b)": r"\1ё"},
        no_nouns="в|до|за|и|из|или|к|на|от|по|с",
        cases={"без|более|для|до|из|менее|около|от|после|свыше": f"{_MASCULINE}-genitive", "к": f"{_MASCULINE}-dative"},
        abbreviations=_pairs(
            "т. е.=то есть; т. д.=так далее; т. п.=тому подобное; т. к.=так как; до н. э.=до нашей эры; №=номер"
        ),
    ),
    "zh": Conventions(
        point="点",
        forms={
            r"(?!\d[05]00\s?年(?:[前来來]|的?[历歷]史))[12]\d{3}\s?年|\d{11}": DIGITS,
            # Two is 两 where it counts, which it does before all but these.
            rf"(?<![第比之])2\s?(?!{_NOT_COUNTED})[\u4e00-\u9fffcghkm]": "cardinal-alternate2",
        },
        respelled={"(?<=.)〇": "零"},
        rewrites={_SMALL_FRACTION: r"\2分之\1"},
        clock=("{0}点", "{0}点{2}分"),
        hour="cardinal-alternate2",
        minutes={number: f"零{name}" for number, name in enumerate("一二三四五六七八九", 1)},
        names={_PERCENT: "百分之{}", "CNY": "{}元"},
        to="到",
    ),
    "ja": Conventions(point="点", clock=("{0}時", "{0}時{2}分"), names={"USD": "{}ドル", "JPY": "{}円"}, to="から"),
    "ko": Conventions(
        point="점",
        forms={
            rf"(?<!제)\d\d?\s?(개|명|시간?|살|마리|권|잔|병|장|사람|가지|달|번째|군데|켤레){_KOREAN_PARTICLE}": (
                "cardinal-native-attributive"
            ),
            r"(?<!제)\d\d?(\s?[대번배]|[-~]\d)": UNSURE,  # these take either kind of numeral, by their meaning
            r"\d+": "cardinal-sinokorean",
        },
        clock=("{0} 시", "{0} 시 {2} 분"),
        hour="cardinal-native-attributive",
        names={_PERCENT: "{} 퍼센트"},
        rewrites={r"6\s?월": "유월", r"10\s?월": "시월", r"1\s?번째": "첫 번째", _SMALL_FRACTION: r"\2분의 \1"},
    ),
    # These two have their vowels, which espeak-ng cannot supply.
    "ar": Conventions(names={_PERCENT: "{} فِي المِئَة"}),
    "he": Conventions(names={_PERCENT: "{} אָחוּז"}),
    **dict.fromkeys(("no", "sv"), Conventions(year="numbering-year")),
    "tr": Conventions(names={"TRY": "{} lira"}),
    "vi": Conventions(names={"VND": "{} đồng"}),
}
