"""``uncut.jsonl``: for each recording, the files that stages made of the whole, and what is in no segment."""

from collections.abc import Sequence
from typing import Any

from preprocess.corpus.item import Item
from preprocess.corpus.segments import left_out_of
from preprocess.engine.job import product_origin
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.engine.recipe.steps import result_name
from preprocess.store.journal.journal import Entry


def left_out(pipeline: Pipeline, entry: Entry) -> list[Sequence[Any]]:
    """Of a recording that has been cut."""
    return left_out_of(entry.outputs[result_name(pipeline.steps[-1].name)].value)


def uncut_row(pipeline: Pipeline, item: Item, entry: Entry) -> dict[str, Any] | None:
    """None if nothing was made of it. One that is rejected, as for having no segment, may still have files."""
    files = {}
    for name, placement in pipeline.features.items():
        product, stored = pipeline.products[name], entry.outputs.get(name)
        if stored and (stored.key, stored.origin) == (product.key, product_origin(item, entry, product)):
            files[name] = {"path": placement.file(entry.stem), "checksum": stored.checksum}
    if not files or not entry.facts:
        return None
    spans = [] if entry.reject else left_out(pipeline, entry)
    return {
        "id": item.id,
        "source": item.source,
        "offset": entry.facts.offset,
        "duration": entry.facts.duration,
        "channel": item.channel,
        **(entry.facts.repair or {}),
        "split": item.split,
        "files": files,
        "left_out": [{"start": start, "end": end, "reason": reason} for start, end, reason in spans],
    }
