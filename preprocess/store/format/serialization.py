"""The JSON of an output directory."""

from pathlib import Path
from typing import Any

import orjson


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def to_json_line(value: object) -> bytes:
    line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)
    if not line.isascii():  # readers that use str.splitlines would break a row at these
        for character in "\x85\u2028\u2029":
            line = line.replace(character.encode(), f"\\u{ord(character):04x}".encode())
    return line


def read_state(path: Path) -> dict[str, Any]:
    """A JSON object of our own bookkeeping. Absent or damaged, it is empty, and what it recorded is redone."""
    try:
        value = orjson.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, orjson.JSONDecodeError):
        return {}
    return value if isinstance(value, dict) else {}
