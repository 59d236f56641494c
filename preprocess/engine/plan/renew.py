"""Giving a clip's entry today's keys for whatever an earlier release made just as the recipe asks now.

A renewed entry is one more line in the journal, written by the shard that owns the clip. A kill loses nothing, since
the line before it is renewed in the same way by the next run.
"""

from preprocess.corpus.item import Item
from preprocess.engine.job import reject_key
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.store.journal.journal import Entry


def renew_keys(item: Item, entry: Entry, pipeline: Pipeline) -> bool:
    """Returns whether the entry changed."""
    changed = False
    for former in pipeline.formers:
        for name, product in pipeline.products.items():
            stored = entry.outputs.get(name)
            if stored and stored.key == former.products[name].key != product.key:
                entry.outputs[name], changed = stored._replace(key=product.key), True
        if entry.facts and entry.facts["key"] == former.facts_key != pipeline.facts_key:
            entry.facts, changed = entry.facts | {"key": pipeline.facts_key}, True
        if entry.reject and former.key != pipeline.key and entry.reject["key"] == reject_key(item, entry, former):
            entry.reject, changed = entry.reject | {"key": reject_key(item, entry, pipeline)}, True
    return changed
