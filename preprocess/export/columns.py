"""What the formats share whose readers build a table, and so need one type for each field over all clips."""

from collections import defaultdict
from functools import cached_property
from typing import Any, ClassVar

import orjson

from preprocess.export.format import ExportFormat

_JSON = "json"  # a field whose values are lists, objects or of several types is written as JSON text


class TypedColumns(ExportFormat):
    default_audio = "flac"
    audio_choices: ClassVar[tuple[str, ...]] = "flac", "wav", "none"
    has_features = takes_channels = True

    @cached_property
    def types(self) -> dict[str, str]:
        """Each is "bool", "int64", "float64", "string" or "json". A field that is called like a feature is left out."""
        clips = self.clips
        seen = defaultdict[str, set[type]](set)
        sample_rate = None if clips.audio == "none" else 1  # only its type matters
        for indices in clips.splits.values():
            for row in map(clips.row, indices):
                for name, value in clips.fields_of(row, 0.0, sample_rate).items():
                    is_huge = type(value) is int and value >= 2**63
                    seen[name].add(object if is_huge else type(value))
        return {name: _type_of(types - {type(None)}) for name, types in seen.items() if name not in clips.features}

    def typed(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Every field, with None for those that the clip lacks."""
        values = {name: fields.get(name) for name in self.types}
        for name, value in values.items():
            if value is not None and self.types[name] == _JSON:
                values[name] = orjson.dumps(value).decode()
            elif value is not None and self.types[name] == "float64":
                values[name] = float(value)
        return values


def _type_of(types: set[type]) -> str:
    for name, held in ("string", {str}), ("bool", {bool}), ("int64", {int}), ("float64", {int, float}):
        if types <= held:
            return name
    return _JSON
