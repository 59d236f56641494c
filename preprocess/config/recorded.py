"""A directory's ``dataset.json`` as a recipe, which makes the directory again with the settings that it had.

It may come from someone else, and so must not choose what code is run.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from preprocess import stages as built_in
from preprocess.errors import SettingsError
from preprocess.store.provenance.lineage import Lineage

_TARGETS = {f"preprocess.stages.{name}" for name in dir(built_in)}


def recorded_recipe(path: Path) -> dict[str, Any]:
    lineage = Lineage(path.parent)
    if "recipe" not in lineage.info:
        raise SettingsError(f"{path} is not that of an output directory. Give a recipe's name or its YAML file.")
    recipe = {name: value for name, value in lineage.info["recipe"].items() if value is not None}
    if risk := risk_in(recipe["stages"], path):
        raise SettingsError(f"{risk} Give the recipe's own name or YAML file, with the settings that it had.")
    recipe["stages"].setdefault("dropped", None)  # a summary may go without a stage that the user had dropped
    layout = recipe["layout"].pop("name")
    # Any of NeMo's layouts serves, since the settings say the task.
    recipe["defaults"] = ["_self_", {"override /layout": "nemo_fastpitch" if layout == "nemo" else layout}]
    corpus, located = recipe["corpus"], iter(lineage.corpus_paths)
    if corpus["path"]:
        corpus["path"] = next(located)
    corpus["corrections"] = lineage.corrections
    corpus["sources"] = [
        next(located) if isinstance(x, str) else x | {"path": next(located)} for x in corpus["sources"]
    ]
    return recipe


def require_built_in(stages: dict[str, dict[str, Any]], source: Path) -> None:
    if risk := risk_in(stages, source):
        raise SettingsError(
            f"{risk} If you trust the directory, pass trust_code=True; or leave its features out with features=[...]."
        )


def risk_in(stages: dict[str, dict[str, Any]], source: Path) -> str | None:
    for name, stage in stages.items():
        for target in _targets(stage):
            if target not in _TARGETS:
                return f"The stage {name} in {source} imports {target}, which can run any code."
        if stage.get("allow_pickle"):
            return f"The stage {name} in {source} loads pickled weights, which can run any code."
    return None


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield str(value["_target_"])
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _targets(inner)
