"""Finding the format that ``export.format`` names, and refusing the settings that it cannot honour."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

from preprocess.engine.settings import ExportSettings
from preprocess.errors import SettingsError
from preprocess.export import formats
from preprocess.export.conversations import ConversationFormat
from preprocess.export.format import ExportFormat, LooseAudio
from preprocess.io import addresses
from preprocess.store.ownership.places import is_hub_repository
from preprocess.util.paths import absolute
from preprocess.util.targets import import_target

NAMES = [module.name for module in pkgutil.iter_modules(formats.__path__)]
Kind = type[ExportFormat] | type[ConversationFormat]


def format_of(settings: ExportSettings) -> Kind:
    if settings.format is None or settings.path is None:
        raise SettingsError(f"An export needs export.path, and export.format, which is one of {', '.join(NAMES)}.")
    kind = format_called(settings.format)
    if issubclass(kind, ConversationFormat):
        kind.require_usable(settings)
    else:
        _require_usable(kind, settings)
        kind.require_installed()
    _require_readable_at(settings.path, kind, settings.format)
    return kind


def format_called(name: str) -> Kind:
    """The ``FORMAT`` of that module in ``formats``, or a user's class."""
    if name in NAMES:
        built_in: Kind = importlib.import_module(f"{formats.__name__}.{name}").FORMAT
        return built_in
    if "." not in name:
        raise SettingsError(f"export.format={name} must be one of {', '.join(NAMES)}, or your own module.Class.")
    try:
        kind = import_target(name, "export.format")
    except SettingsError as error:
        raise SettingsError(str(error).replace("._target_", "", 1)) from None
    if not (isinstance(kind, type) and issubclass(kind, ExportFormat)):
        raise SettingsError(f"export.format={name} must be a class that extends preprocess.TextLists.")
    if inspect.isabstract(kind):
        raise SettingsError(f"{name} lacks the method {min(kind.__abstractmethods__)}. Add it.")
    return kind


def _require_usable(kind: type[ExportFormat], settings: ExportSettings) -> None:
    chosen = f"export.format={settings.format}"
    if settings.audio not in (None, *kind.audio_choices):
        raise SettingsError(f"With {chosen}, export.audio must be {' or '.join(kind.audio_choices)}.")
    if kind.rate_choices and settings.sample_rate not in (None, *kind.rate_choices):
        raise SettingsError(f"With {chosen}, export.sample_rate must be {' or '.join(map(str, kind.rate_choices))}.")
    if settings.features and not kind.has_features:
        raise SettingsError(f"{chosen} holds no features. Use parquet or webdataset for those.")
    if settings.fields is not None and not kind.has_fields:
        raise SettingsError(f"{chosen} holds no fields. Leave out export.fields.")
    if settings.channels == "source" and not kind.takes_channels:
        raise SettingsError(f"The reader of {chosen} takes only mono. Use parquet, webdataset or lhotse.")
    asks_for_audio = settings.sample_rate or settings.channels or "audio" in (settings.features or ())
    if settings.audio == "none" and asks_for_audio:
        raise SettingsError("export.audio=none leaves out the audio that another export setting is for. Drop one.")


def _require_readable_at(path: str, kind: Kind, name: str) -> None:
    local = addresses.local_path(path)
    if local is None and kind.needs_a_disk:
        raise SettingsError(
            f"The lists of export.format={name} name files on a disk, so its reader could not open {path}. Export to "
            "the disk that the trainer reads, or fill the bucket with export.format=parquet or webdataset."
        )
    if is_hub_repository(path) and issubclass(kind, LooseAudio):
        raise SettingsError(
            f"export.format={name} has a file for each clip, and the hub takes only 10,000 files in a folder. Use "
            "export.format=parquet or webdataset."
        )
    whole = path if local is None else Path(absolute(local)).as_posix()
    if misread := re.search(kind.misread_in_a_path, whole):
        raise SettingsError(
            f"The reader of export.format={name} would misread the {misread[0]!r} in {whole}. Give export.path a "
            "folder without it."
        )
