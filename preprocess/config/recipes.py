"""Finding recipe files and handing them to Hydra as the group ``recipe``."""

import difflib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from preprocess.config.overrides import literal
from preprocess.errors import SettingsError
from preprocess.util import resources
from preprocess.util.hashing import hash_value

GROUPS = ("layout", "launcher")
_SUFFIXES = (".yaml", ".yml")
_RECORDED = "dataset.json"


def search_path(folders: Sequence[str | Path] = ()) -> list[Path]:
    """Where recipes are looked for. A user's own come first, so they can replace built-in ones."""
    given = [Path(folder).expanduser().absolute() for folder in folders]
    if absent := [folder for folder in given if not folder.is_dir()]:
        raise SettingsError(f"The recipe folder {absent[0]} does not exist. Correct --config-dir.")
    places = [x for folder in given for x in (folder, folder / "recipe", folder / "recipes")]
    return list(dict.fromkeys(x.resolve() for x in (*places, Path("recipes"), resources.RECIPES) if x.is_dir()))


def available(folders: Sequence[Path]) -> dict[str, Path]:
    found = {file.stem: file for folder in reversed(folders) for file in folder.iterdir() if file.suffix in _SUFFIXES}
    return dict(sorted(found.items()))


def options(group: str) -> list[str]:
    return sorted(file.stem for file in (resources.CONF / group).glob("*.yaml"))


def require_option(group: str, name: object) -> None:
    if name not in options(group):
        raise SettingsError(f"{group}={name} is unknown. Choose from: {', '.join(options(group))}.")


def headline(path: Path) -> str:
    """The comment on a recipe's first line."""
    first = path.read_text("utf-8-sig", errors="replace").partition("\n")[0]
    return first.lstrip("# ") if first.startswith("#") and "@package" not in first else ""


def find(name: str, folders: Sequence[Path], skip: Sequence[Path] = ()) -> Path:
    """A recipe by name, or by the path of its file."""
    is_file = name.endswith((*_SUFFIXES, _RECORDED))
    files = [Path(name).expanduser(), *(folder / name for folder in folders)] if is_file else []
    files += [folder / (name + suffix) for folder in (*folders, Path()) for suffix in _SUFFIXES]
    for file in files:
        if file.is_file() and file.resolve() not in skip:
            return file.resolve()
    names = list(available(folders))
    close = "".join(f" Did you mean {x}?" for x in difflib.get_close_matches(name, names, 1) if x != name)
    raise SettingsError(
        f"There is no recipe {name}.{close} The recipes are: {', '.join(names)}. For your own, give its path, as in "
        "+recipe=my/recipe.yaml."
    )


def register(path: Path, folders: Sequence[Path], extended_by: Sequence[Path] = ()) -> str:
    """Store a recipe, and those that it extends, with Hydra. Returns its name, a hash of all their content."""
    from preprocess.util.yaml_file import read_yaml  # here, since --help reads no YAML

    if path.name == _RECORDED:
        from preprocess.config.recorded import recorded_recipe

        return _stored(_as_text(recorded_recipe(path)))
    content, chain = read_yaml(path), [*extended_by, path]
    defaults: list[Any] = []
    for base in content.get("defaults") or ():
        if isinstance(base, str) and base != "_self_":  # a user's tts.yaml may extend the built-in tts
            base = register(find(base.removeprefix("/recipe/"), [path.parent, *folders], chain), folders, chain)
        defaults.append(base)
    overrides = [x for x in defaults if isinstance(x, dict) and str(next(iter(x), "")).startswith("override ")]
    overrides += [{f"override /{x}": content.pop(x)} for x in GROUPS if isinstance(content.get(x), str)]
    defaults = [x for x in defaults if x not in overrides]
    if "_self_" not in defaults:
        defaults.append("_self_")
    content["defaults"] = defaults + overrides
    if path.parent != resources.RECIPES.resolve() and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for a stage of the user's that lies beside the recipe
    return _stored(content)


def is_set_by_user(key: str, name: str, folders: Sequence[Path], extended_by: Sequence[Path] = ()) -> bool:
    """Whether that recipe, or one that it extends, is the user's own and gives the dotted key a value."""
    from preprocess.util.yaml_file import read_yaml

    path = find(name, folders, extended_by)
    if path.parent == resources.RECIPES.resolve():
        return False
    if path.name == _RECORDED:
        return True
    content = read_yaml(path)
    value: Any = content
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else value
    bases = (x.removeprefix("/recipe/") for x in content.get("defaults") or () if isinstance(x, str) and x != "_self_")
    chain = [*extended_by, path]
    return value is not None or any(is_set_by_user(key, base, [path.parent, *folders], chain) for base in bases)


def _as_text(value: Any) -> Any:
    """In what was recorded, ${...} is no reference."""
    if isinstance(value, dict):
        return {name: _as_text(x) for name, x in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return literal(value) if isinstance(value, str) else value


def _stored(content: dict[str, Any]) -> str:
    from hydra.core.config_store import ConfigStore

    name = f"r{hash_value(repr(content))}"
    ConfigStore.instance().store(name, content, group="recipe", package="_global_")
    return name
