"""Settings that choose clips in a run, and that an export would pass over."""

import dataclasses
from pathlib import Path

from preprocess.engine.settings import Settings
from preprocess.errors import SettingsError
from preprocess.store.info import finished_info

_CHOOSING = {
    "corpus": ("exclude", "speakers", "exclude_speakers", "limit", "min_duration", "max_duration"),
    "keep": ("min", "max", "one_of"),
    "split": ("valid", "test", "by", "seed", "keep_own"),
}


def require_same_choice_of_clips(root: Path, settings: Settings) -> None:
    """A run's own command may be repeated with action=export, so the values that made the directory are allowed."""
    recorded, defaults = finished_info(root).get("recipe", {}), dataclasses.asdict(Settings())
    for section, names in _CHOOSING.items():
        for name in names:
            given = getattr(getattr(settings, section), name)
            if given not in (defaults[section][name], recorded.get(section, {}).get(name)):
                raise SettingsError(
                    f"{section}.{name} has no effect on an export, which writes the clips and splits of {root} as they "
                    f"are. Run the recipe with that setting first, or export without it and without +recipe."
                )
