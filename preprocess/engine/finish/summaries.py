"""Running summary stages and a layout's index writer, each only if what it reads has changed."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import orjson
import xxhash

from preprocess.corpus.item import RECORDING_TEXT, Item
from preprocess.engine.recipe.recipe import Recipe
from preprocess.errors import PreprocessError, RunError
from preprocess.stages.api import SummaryStage, settings_of
from preprocess.store.directory import Directory
from preprocess.store.format.description import Info
from preprocess.store.journal.journal import Entry
from preprocess.store.ownership.owner import Owner, Publisher
from preprocess.store.ownership.records import Kind
from preprocess.util.hashing import hash_value, holds


class Summaries:
    def __init__(self, recipe: Recipe, owner: Owner) -> None:
        self._owner, self._root, layout = owner, owner.root, recipe.layout
        # For each: how it writes, and the features and fields that it reads.
        self._work: dict[str, tuple[Callable[[Directory, Publisher], None], tuple[str, ...], tuple[str, ...]]] = {}
        self.recipes: dict[str, str] = {}  # a hash of all that decides its files, but for the clips
        for step in recipe.summaries:
            name = f"stages.{step.name}"
            self._work[name] = cast(SummaryStage, step.stage).summarize, step.inputs, step.fields
            self.recipes[name] = hash_value([step.code, step.stage.fingerprint(), step.inputs, vars(recipe.grid)])
        if layout.has_index:
            keys = [recipe.final.products[name].key for name in recipe.final.features]
            self._work["layout"] = layout.write_index, tuple(recipe.final.features), ("*",)
            self.recipes["layout"] = hash_value([layout.name, settings_of(layout), keys, str(self._root)])
        self._recording_texts: dict[str, str] = {}
        self._digests = {name: xxhash.xxh3_64(recipe.encode()) for name, recipe in self.recipes.items()}

    def note_finished(self, item: Item, entry: Entry) -> None:
        """Also a clip that is not kept. A summary that reads the recordings' texts covers those too."""
        if text := item.get(RECORDING_TEXT):
            for name, (_, _, fields) in self._work.items():
                if RECORDING_TEXT in fields:
                    self._recording_texts[item.id] = text
                    made = [(x.origin, x.value) for field, x in sorted(entry.outputs.items()) if field in fields]
                    self._digests[name].update(orjson.dumps([item.id, item.source, made]))

    def note(self, row: dict[str, Any], line: bytes, entry: Entry) -> None:
        """Each finished clip, in the manifest's order. ``line`` is ``row`` as it is written."""
        for name, (_, inputs, fields) in self._work.items():
            read = [entry.outputs[x].checksum for x in inputs] + [row.get(x) for x in fields]
            self._digests[name].update(orjson.dumps([row["id"], row["speaker"], row["split"], read]))
            if "*" in fields:
                self._digests[name].update(line)

    def write(self, info: Info, before: dict[str, Any], out: Publisher) -> dict[str, Any]:
        """``before`` is what the last call returned: for each, the digest of what it read, its files and messages."""
        data, state = cache(partial(Directory, self._root, info, self._recording_texts, on_disk=True)), {}
        for name, (write, _, _) in self._work.items():
            digest = self._digests[name].hexdigest()
            done = before.get(name, {})
            is_current = done.get("digest") == digest
            if not is_current or not all(holds(self._root / x, checksum) for x, checksum in done["files"].items()):
                if name == "layout":  # so that a kill leaves no old list beside a new one
                    self._owner.withdraw_trainer_index(rewritten=True)
                try:
                    write(data(), own := out.another(Kind.TRAINER if name == "layout" else Kind.SUMMARY))
                except Exception as error:
                    out.before_change()  # the directory is not what the recipe asks for
                    if isinstance(error, PreprocessError | OSError):
                        raise
                    raise RunError(f"{name} failed: {type(error).__name__}: {error}. Mend it and run again.") from error
                done = {"digest": digest, "files": own.checksums, "hints": own.hints, "warnings": own.warnings}
            state[name] = done
            out.checksums |= done["files"]
        return state
