"""A directory's ``dataset.json`` as a recipe, which makes the directory again with the settings that it had."""

from pathlib import Path
from typing import Any

from preprocess.config.trust import risk_in
from preprocess.errors import SettingsError
from preprocess.store.provenance.lineage import Lineage


def recorded_recipe(path: Path) -> dict[str, Any]:
    lineage = Lineage(path.parent)
    if "recipe" not in lineage.info:
        raise SettingsError(f"{path} is not that of an output directory. Give a recipe's name or its YAML file.")
    recipe = {name: value for name, value in lineage.info["recipe"].items() if value is not None}
    if risk := risk_in(recipe["stages"], path):
        raise SettingsError(f"{risk} Give the recipe's own name or YAML file, with the settings that it had.")
    layout = dict(recipe["layout"])
    recipe["layout"] = layout
    recipe["defaults"] = ["_self_", {"override /layout": _group_of(layout)}]
    corpus, located = recipe["corpus"], iter(lineage.corpus_paths)
    if corpus["path"]:
        corpus["path"] = next(located)
    corpus["corrections"] = lineage.corrections
    corpus["sources"] = [
        next(located) if isinstance(x, str) else x | {"path": next(located)} for x in corpus["sources"]
    ]
    return recipe


def _group_of(layout: dict[str, Any]) -> str:
    """It takes the name out of the layout's settings. Any of NeMo's serves, since the settings say the task."""
    name = str(layout.pop("name"))
    return "nemo_fastpitch" if name == "nemo" else name
