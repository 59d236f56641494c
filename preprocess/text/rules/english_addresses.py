"""How addresses are spoken in English: of web pages, of e-mail, and of houses in the United States."""

import re
from collections.abc import Callable
from functools import partial

from preprocess.text.rules.rule import Rule

Digits = Callable[[str], str]  # says them one by one

_NAME = r"[A-Za-z\d][A-Za-z\d-]{0,62}"
# Without www or a scheme, only an ending that is no word tells a domain from a full stop that lacks its space.
_ENDINGS = "(?i:com|org|net|edu|gov|io)|uk|de|fr|ru|cn|jp|au|ca|eu|tv|ai"
_HOST = rf"(?:[a-z]{{3,5}}://|www\.|[\w.+&-]{{1,64}}@)(?:{_NAME}\.){{1,6}}[A-Za-z]{{2,12}}"
_ON_THE_NET = rf"(?=\w)(?:{_HOST}|(?:{_NAME}\.){{1,6}}(?:{_ENDINGS}))(?:/[\w./-]{{0,200}}\w)?(?:'s)?(?![^\W_])"
_IP_ADDRESS = r"(?<![\d.])\d{3}(?:\.\d{1,3}){3}(?!\.?\d)"
_SIGNS = {".": "dot", "/": "slash", ":": "colon", "@": "at", "-": "dash", "_": "underscore", "+": "plus", "&": "and"}
_INITIALS = ("http", "https", "ftp", "www", "html", "pdf", "uk", "de", "fr", "ru", "cn", "jp", "au", "ca", "eu", "ai")

_ROADS = {"St": "street", "Ave": "avenue", "Rd": "road", "Dr": "drive", "Blvd": "boulevard", "Ln": "lane"}
_ROADS |= {"Ct": "court", "Pl": "place", "Sq": "square", "Hwy": "highway", "Pkwy": "parkway", "Expy": "expressway"}
_ROAD = "|".join([*_ROADS, *map(str.title, _ROADS.values())])
_STREET = r"(?:[A-Z][a-z]+ |\d{1,3}(?:st|nd|rd|th) ){1,3}"
_POINTS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_STATE_LIST = """
AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware, FL Florida,
GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, KS Kansas, KY Kentucky, LA Louisiana, ME Maine,
MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, MS Mississippi, MO Missouri, MT Montana, NE Nebraska,
NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York, NC North Carolina, ND North Dakota, OH Ohio,
OK Oklahoma, OR Oregon, PA Pennsylvania, RI Rhode Island, SC South Carolina, SD South Dakota, TN Tennessee, TX Texas,
UT Utah, VT Vermont, VA Virginia, WA Washington, WV West Virginia, WI Wisconsin, WY Wyoming, DC D. C.
"""
_STATES = dict(entry.strip().split(" ", 1) for entry in _STATE_LIST.split(","))
_NEARBY = 80  # characters


def rules(digits: Digits) -> list[Rule]:
    """Unlike the other rules, these heed case."""
    return [
        (re.compile(f"{_ON_THE_NET}|{_IP_ADDRESS}"), partial(_on_the_net, digits)),
        (re.compile(rf"(?<=\d )([NS]?[EW]|[NS])\.?(?= {_STREET}(?:{_ROAD})\b)"), _point),
        (re.compile(rf"({'|'.join(_ROADS)})\b(?:\.(?= ?[,a-z\d]))?"), _road),
        (re.compile(rf"(?<=[a-z], )({'|'.join(_STATES)})(?: (\d{{5}}(?:-\d{{4}})?))?\b"), partial(_state, digits)),
    ]


def _on_the_net(digits: Digits, match: re.Match[str]) -> str:
    def spoken(part: str) -> str:
        if part.isdecimal():
            return digits(part)
        return " ".join(f"{letter}." for letter in part) if part.lower() in _INITIALS else _SIGNS.get(part, part)

    return " ".join(map(spoken, re.findall(r"\d+|[^\W\d_]+(?:'s)?|.", match[0])))


def _point(match: re.Match[str]) -> str:
    return "".join(_POINTS[letter] for letter in match[1])


def _road(match: re.Match[str]) -> str | None:
    """After a house's number and a name. A title may stand there too, as in "on 17 March St. Patrick's Day"."""
    may_be_title = match[1] in ("St", "Dr") and re.compile(r"\.? [A-Z]").match(match.string, match.end())
    number = r"\b(?:at|on) \d{3,5}" if may_be_title else r"\d"
    return _ROADS[match[1]] if _follows(rf"{number} (?:[NSEW]{{1,2}}\.? )?{_STREET}", match) else None


def _state(digits: Digits, match: re.Match[str]) -> str | None:
    """Before a ZIP code, or after a road and a town. Elsewhere it may be a word or a degree, as OK and MD are."""
    if not match[2] and not _follows(rf"\b(?:{_ROAD})\.?,(?: [A-Z][a-z]+){{1,3}}, ", match):
        return None
    return f"{_STATES[match[1]]} {digits(match[2] or '')}"


def _follows(pattern: str, match: re.Match[str]) -> bool:
    return bool(re.search(f"(?:{pattern})$", match.string[max(match.start() - _NEARBY, 0) : match.start()]))
