"""One type for each field over all clips, as readers that build a table need."""

from collections import defaultdict
from typing import Any

import orjson

from preprocess.export.clips import ExportedClips

_JSON = "json"  # a field whose values are lists, objects or of several types is written as JSON text


def field_types(clips: ExportedClips) -> dict[str, str]:
    """Each is "bool", "int64", "float64", "string" or "json". A field that is called like a feature is left out."""
    seen = defaultdict[str, set[type]](set)
    sample_rate = None if clips.audio == "none" else 1  # only its type matters
    for indices in clips.splits.values():
        for row in map(clips.row, indices):
            for name, value in clips.fields_of(row, 0.0, sample_rate).items():
                is_huge = type(value) is int and value >= 2**63
                seen[name].add(object if is_huge else type(value))
    return {name: _type_of(types - {type(None)}) for name, types in seen.items() if name not in clips.features}


def _type_of(types: set[type]) -> str:
    for name, held in ("string", {str}), ("bool", {bool}), ("int64", {int}), ("float64", {int, float}):
        if types <= held:
            return name
    return _JSON


def typed(fields: dict[str, Any], types: dict[str, str]) -> dict[str, Any]:
    """Every field, with None for those that the clip lacks."""
    values = {}
    for name, kind in types.items():
        value = fields.get(name)
        if value is not None and kind == _JSON:
            value = orjson.dumps(value).decode()
        values[name] = float(value) if value is not None and kind == "float64" else value
    return values
