"""From a clip's id to a file stem that is safe on every file system. Percent-decoding gives the id back."""

import re

_RESERVED = r"con|prn|aux|nul|com\d|lpt\d"  # Windows's devices
_UNSAFE = re.compile(
    r"""[\x00-\x1f\x7f%\\:*?"<>|]"""  # what Windows forbids, and the escape character
    r"|(?:^|(?<=/))[. ]"  # hidden names, "." and ".."
    r"|[. ](?=/)|\.(?=(?:npy|pt|wav|phone|txt)/)"  # folders that Windows renames, or that are named like our files
    r"|^/|(?<=/)/|/\Z"
    rf"|(?:^|(?<=/))(?=(?:{_RESERVED})(?:[./]|\Z)).",
    re.IGNORECASE,
)
_PLAIN = re.compile(rf"(?:(?!{_RESERVED})[\w-]++/?)++(?<!/)", re.IGNORECASE)  # most ids, told quickly
_CASED = re.compile(r"%[0-9A-F]{2}|[^\x20-\x40\x5b-\x7e]")
_LONGEST = 200  # bytes in one part of a path; 255 is the usual limit, and layouts add a prefix and an extension
_CUT = "%+/"


def file_stem(clip_id: str, *, clashes: bool = False, flat: bool = False) -> str:
    """``clashes`` escapes capitals and accents too. ``flat`` writes "#" for "/", for layouts without sub-folders."""
    stem = clip_id if _PLAIN.fullmatch(clip_id) else _UNSAFE.sub(_escape, clip_id)
    if clashes:
        stem = _CASED.sub(lambda match: match[0] if len(match[0]) == 3 else _escape(match), stem)
    if flat:
        return stem.replace("#", "%23").replace("/", "#")
    return stem if len(stem) <= _LONGEST // 4 else "/".join(map(_cut, stem.split("/")))


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode())


def _cut(part: str) -> str:
    """Spread a name that is too long over nested folders."""
    if len(part.encode()) <= _LONGEST:
        return part
    pieces = re.findall(rf"(?:%[0-9A-F]{{2}}|.){{1,{_LONGEST // 4}}}", part, re.DOTALL)
    return _CUT.join(re.sub(r"^\.", _escape, piece) for piece in pieces)
