"""What ``dataset.json`` says of how a directory is made, and in words how two such descriptions differ."""

import dataclasses
from typing import Any, cast

import orjson

from preprocess.corpus.corpus import Corpus
from preprocess.engine.recipe.recipe import Recipe
from preprocess.engine.recipe.steps import result_name
from preprocess.engine.settings import Settings
from preprocess.stages.api import settings_of
from preprocess.stages.api.fitted import FIT_SETTINGS
from preprocess.store.format.description import Described, Info
from preprocess.store.format.info import FORMAT, FORMAT_VERSION
from preprocess.store.upgrade.added import stage_settings
from preprocess.util.hashing import hash_value


def describe(settings: Settings, recipe: Recipe, corpus: Corpus) -> Info:
    """All of it but what only finishing can tell, as it will be read back from JSON."""
    *cutting, final = recipe.pipelines
    info = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "finished": False,
        "grid": vars(recipe.grid),
        "shaped_by": recipe.shaped_by,
        "features": {name: final.describe(name) for name in final.features},
        "fields": {name: final.describe(name) for name in final.written_fields},
        "uncut": [product.key for pipeline in cutting for product in pipeline.products.values()],
        "fitted": {
            step.fitted_file: {"stage": step.name, "inputs": pipeline.made_with(step, ())["inputs"]}
            for pipeline in recipe.pipelines
            for step in pipeline.steps
            if step.fitted_file
        },
        "splits": corpus.splits,
        "roots": corpus.roots,
        "recipe": {
            "name": settings.name,
            "corpus": dataclasses.asdict(settings.corpus),
            "split": vars(settings.split),
            "keep": vars(settings.keep),
            "language": recipe.languages.known,
            "sample_rate": settings.sample_rate,
            "hop_length": settings.hop_length,
            "repair": settings.repair,
            "stages": recipe.stage_settings(),
            "layout": {"name": settings.layout.name, **settings_of(settings.layout)},
        },
    }
    if own := final.shaping.get("stages"):
        info["stage_audio"] = list(map(result_name, own))
    if recipe.unnamed:
        info["unnamed_stages"] = recipe.unnamed
    return cast(Info, orjson.loads(orjson.dumps(info)))


def run_key(settings: Settings, recipe: Recipe, corpus: Corpus, shards: int) -> str | None:
    """Equal for the shards of one run, and None for a run that works alone. Take it before any file is fitted."""
    if shards == 1:
        return None
    given = describe(settings, recipe, corpus)["recipe"]
    fitting = [[stage.get(name) for name in FIT_SETTINGS] for stage in given["stages"].values()]
    made = [pipeline.key for pipeline in recipe.pipelines], recipe.variant_keys, [x for x in fitting if any(x)]
    return hash_value([made, given["split"], given["keep"], given["layout"], given["repair"], corpus.digest, shards])


def difference(old: Described, new: Described) -> str:
    """Why two descriptions of an output have different fingerprints."""
    was, now = old["made"], new["made"]
    former, present = (made["code"].partition(" ")[0] for made in (was, now))
    if former != present:  # their settings have nothing to do with each other
        return f"it is now made by {present} instead of {former}"
    changes = _changes(was["settings"], now["settings"], was["code"])
    changes += _changes(was["audio"], now["audio"], was["audio"].get("code", ""))
    if was["code"] != now["code"]:
        changes.append("the stage's code changed")
    if was.get("rounded_to") != now.get("rounded_to"):
        changes.append("layout.float changed")
    if was.get("fitted") != now.get("fitted"):
        changes.append("the stage's fitted file changed")
    changes += [f"its input {x} changed" for x, key in now["inputs"].items() if was["inputs"].get(x) != key]
    if not changes and old["fingerprint"] != new["fingerprint"]:
        changes.append("its type changed, or a setting's, as from 25 to 25.0")
    return ", ".join(changes) or "it is stored in another form or layout"


def _changes(was: dict[str, Any], now: dict[str, Any], code: str) -> list[str]:
    was = {name: value for name, value in stage_settings(code).items() if name in now} | was
    return [f"{x} {_shown(was.get(x))} -> {_shown(now.get(x))}" for x in now | was if was.get(x) != now.get(x)]


def _shown(value: object) -> str:
    if value is None:
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)
