"""``uncut.jsonl``: for each recording, the files that stages made of the whole, and what is in no segment."""

from collections.abc import Sequence
from typing import Any

from preprocess.corpus.item import Item
from preprocess.engine.job import product_origin
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal.journal import Entry


def uncut_row(pipeline: Pipeline, item: Item, entry: Entry, left_out: Sequence[Sequence[Any]]) -> dict[str, Any] | None:
    """None if nothing was made of it. One that is rejected, as for having no segment, may still have files."""
    files = {}
    for name, placement in pipeline.features.items():
        product, stored = pipeline.products[name], entry.outputs.get(name)
        if stored and (stored.key, stored.origin) == (product.key, product_origin(item, entry, product)):
            files[name] = {"path": placement.file(entry.stem), "checksum": stored.checksum}
    if not files or not entry.facts:
        return None
    return {
        "id": item.id,
        "source": item.source,
        "offset": entry.facts.offset,
        "duration": entry.facts.duration,
        "channel": item.channel,
        **(entry.facts.repair or {}),
        "split": item.split,
        "files": files,
        "left_out": [{"start": start, "end": end, "reason": reason} for start, end, reason in left_out],
    }
