"""Everything that a user's program can rely on. Run this module to add new names to ``surface.json``."""

import dataclasses
import inspect
import json
from pathlib import Path

import preprocess
from preprocess import datasets, stages
from preprocess.config import recipes
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import parse
from preprocess.corpus.format import formats
from preprocess.datasets.loaders import ItemSettings, Loaders, LoaderSettings, Part
from preprocess.engine.result import Summary
from tests.support import REPO

PINNED = Path(__file__).with_name("surface.json")


def parameters(name, function):
    for position, x in enumerate(inspect.signature(function).parameters.values()):
        if not x.name.startswith("_") and x.name != "self":
            place = "keyword" if x.kind == x.KEYWORD_ONLY else position
            yield f"{name}({place}: {x.name}{'' if x.default is x.empty else f'={x.default!r}'})"


def keys(settings, prefix=""):
    for field in (x for x in dataclasses.fields(settings) if not x.name.startswith("_")):
        value = getattr(settings, field.name)
        yield prefix + field.name
        for name, inner in value.items() if field.name == "stages" else [("", value)]:
            if dataclasses.is_dataclass(inner):
                yield from keys(inner, f"{prefix}{field.name}.{name}".rstrip(".") + ".")


def surface():
    for module in (preprocess, datasets, stages):
        for name in module.__all__:
            thing, where = getattr(module, name), f"{module.__name__}.{name}"
            yield where
            if name not in ("PreprocessError", "Extractor", "Clip"):  # users never construct these
                yield from parameters(where, thing.__init__ if inspect.isclass(thing) else thing)
            is_built_in_stage = dataclasses.is_dataclass(thing) and hasattr(thing, "resolve")
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) and not is_built_in_stage else ():
                ours = str(getattr(getattr(value, "fget", value), "__module__", "")).startswith("preprocess")
                if ours and (member == "__call__" or not member.startswith("_")):
                    yield f"{where}.{member}"
                    yield from parameters(f"{where}.{member}", value) if callable(value) else ()
    for cls in (Summary, Loaders, LoaderSettings, ItemSettings, Part):
        yield from (f"{cls.__name__}.{field.name}" for field in dataclasses.fields(cls))
    yield from (f"corpus.format={name}" for name in formats())
    yield from (f"{group}={name}" for group in recipes.GROUPS for name in recipes.options(group))
    yield from keys(build_settings(compose([])))
    for path in REPO.glob("recipes/*.yaml"):
        made = list(keys(build_settings(compose(parse([f"+recipe={path.stem}"])[0]))))
        yield from {
            f"+recipe={path.stem} {'.'.join(x.split('.')[:2])}" for x in made if x.startswith(("stages.", "layout."))
        }
    yield from keys(build_settings(compose(parse(["layout=packed"])[0])))


if __name__ == "__main__":
    before = json.loads(PINNED.read_text()) if PINNED.exists() else []
    PINNED.write_text(json.dumps(sorted({*before, *surface()}), indent=0) + "\n")
