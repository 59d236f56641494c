"""The fields that an export gives each clip."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from preprocess.corpus.item import VARIANT_OF
from preprocess.errors import SettingsError
from preprocess.export.private import is_email, without_folders
from preprocess.io.cell import RATE_NAMES
from preprocess.io.location import container_of
from preprocess.store.format.rows import REPAIR_FIELDS

# These say where a clip lies on this machine. A reader of the export would take them for a span of its audio.
_PLACE = ("source", "offset", "duration", "num_samples", "channel", "stretched_duration", "file_stem", "audio")
_LOCAL = (*_PLACE, *REPAIR_FIELDS)  # the exported audio is already repaired
_ALWAYS = ("id", "speaker", "speaker_id", "text", "split", VARIANT_OF)
_ADDED = ("duration", "source_name", "source_offset")
_CHANNELS = ("num_channels", "n_channels", "channels")


def exportable_fields(in_manifest: Iterable[str], wanted: Sequence[str] | None) -> list[str]:
    """Those of the manifest's that an export may keep. A ``wanted`` one that it cannot have is refused."""
    known = [name for name in in_manifest if name not in (*_LOCAL, *_ADDED)]
    choices = [*known, *_ADDED]
    if unknown := [name for name in wanted or () if name not in choices]:
        raise SettingsError(
            f"export.fields names {unknown[0]}, which no clip has in an export. They have: {', '.join(choices)}."
        )
    return known


class Fields:
    """``wanted`` are those to write beside the ones that every export has. None is all but e-mail addresses."""

    def __init__(self, rows: Iterable[Mapping[str, Any]], wanted: Sequence[str] | None) -> None:
        with_email: dict[str, bool] = {}
        for row in rows:
            for name, value in row.items():
                with_email[name] = with_email.get(name) or is_email(value)
        known = exportable_fields(with_email, wanted)
        self.emails: list[str] = []  # the fields that are left out for holding them
        if wanted is None:
            self.emails = [name for name in known if with_email[name] and name not in _ALWAYS]
            wanted = [name for name in known if name not in self.emails]
        self.names = [*(name for name in known if name in _ALWAYS or name in wanted), *_ADDED]

    def of(self, row: Mapping[str, Any], seconds: float, sample_rate: int | None, channels: int) -> dict[str, Any]:
        """With the ``sample_rate`` of the exported audio, the columns that describe the source's file describe that."""
        own = {name: x if name in _ALWAYS else without_folders(x) for name, x in row.items() if name in self.names}
        if sample_rate:
            own |= {name: sample_rate for name in own if name.lower() in RATE_NAMES}
            own |= {name: channels for name in own if name.lower() in _CHANNELS}
        name = row["source"][container_of(row["source"]).rfind("/") + 1 :]
        return own | {"duration": seconds, "source_name": name, "source_offset": row["offset"]}
