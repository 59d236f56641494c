"""The rule that leaves out a clip whose value of a field lies far above the usual one of its speaker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median, median_low
from typing import Any

from preprocess.corpus.item import VARIANT_OF
from preprocess.engine.finish.keep import Rule
from preprocess.engine.recipe.pipeline import Pipeline
from preprocess.stages.api.fields import Limited

_Group = tuple[str, bool]


@dataclass(frozen=True)
class OutlierRule(Rule):
    """``most`` is the margin over the usual value. A clip without a value passes."""

    meaning: str = ""
    enough_seconds: float = 0.0
    margins: dict[str, float] = field(default_factory=dict, compare=False)  # by split, where it is another
    usual: dict[_Group, float] = field(default_factory=dict, compare=False)

    def learn(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """The corpus's median counts as one more clip of each speaker, so that a lone clip is not its own measure."""
        groups = defaultdict[_Group, list[float]](list)
        learnt, train_seconds = set[tuple[str | None, float]](), 0.0  # a copy of a clip teaches nothing more
        for row in rows:
            is_original = row["split"] == "train" and VARIANT_OF not in row
            if is_original and train_seconds < self.enough_seconds and (row["text"], row["duration"]) not in learnt:
                learnt.add((row["text"], row["duration"]))
                train_seconds += row["duration"]
            if row[self.field] is not None:
                groups[_group(row)].append(row[self.field])
        if train_seconds < self.enough_seconds:
            self.margins.update(valid=2 * self.most, test=2 * self.most)
        if not groups:
            return
        of_corpus = median(value for values in groups.values() for value in values)
        for group, values in groups.items():
            self.usual[group] = median_low([*values, of_corpus])

    def check(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        value, margin = row[self.field], self.margins.get(row["split"], self.most)
        if value is None or value <= self.usual[_group(row)] + margin:
            return None
        return self.step, (
            f"{row['id']} {self.meaning}: its {self.field} is {value:.2f}, and {self.usual[_group(row)]:.2f} is usual "
            f"for its speaker. Correct it, or to keep such clips, raise {self.name}."
        )


def outlier_rules(pipeline: Pipeline) -> list[Rule]:
    rules: list[Rule] = []
    for product in pipeline.products.values():
        if isinstance(limited := product.output, Limited):
            setting = f"stages.{product.step.name}.{limited.setting}={limited.margin:g}"
            rule = OutlierRule(
                setting,
                limited.name,
                most=limited.margin,
                meaning=limited.meaning,
                enough_seconds=limited.enough_seconds,
            )
            rules.append(rule)
    return rules


def _group(row: Mapping[str, Any]) -> _Group:
    """Variants with noise or echo have a usual value of their own."""
    return row["speaker"], VARIANT_OF in row
