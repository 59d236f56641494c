"""Audio-language DataLoaders from a YAML file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from preprocess.datasets.audio_text import AudioTextCollator, AudioTextDataset, ItemSettings
from preprocess.datasets.blend import Blend, Part
from preprocess.datasets.epoch_sampler import EpochSampler
from preprocess.datasets.evaluation import EvaluationSampler
from preprocess.datasets.ranks import Ranks
from preprocess.datasets.tokenizers import load_tokenizer
from preprocess.schema import build
from preprocess.yaml_file import read_yaml


@dataclass(frozen=True, kw_only=True)
class LoaderSettings:
    tokenizer: Any
    train: dict[str, Path | Part] = field(default_factory=dict)
    valid: dict[str, Path | Part] = field(default_factory=dict)
    test: dict[str, Path | Part] = field(default_factory=dict)
    global_weight: float = 1.0
    data_root: Path | None = None
    exclude: list[Path] = field(default_factory=list)
    items: ItemSettings = field(default_factory=ItemSettings)
    batch_size: int = 8
    num_workers: int = 0
    max_eval_items: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.batch_size < 1 or self.num_workers < 0 or (self.max_eval_items is not None and self.max_eval_items < 1):
            raise ValueError("batch_size and max_eval_items must be 1 or more, and num_workers 0 or more.")


class TrainLoader(DataLoader[Any]):
    def set_epoch(self, epoch: int) -> None:
        assert isinstance(self.batch_sampler, EpochSampler)
        self.batch_sampler.set_epoch(epoch)


@dataclass(frozen=True)
class Loaders:
    """``tokenizer`` has the added tokens, so size the model's embedding by ``len(tokenizer)``."""

    train: TrainLoader | None
    valid: dict[str, DataLoader[Any]]
    test: dict[str, DataLoader[Any]]
    tokenizer: Any


def make_loaders(
    config: str | os.PathLike[str] | Mapping[str, Any], *, rank: int | None = None, world_size: int | None = None
) -> Loaders:
    """A train loader over the blend, and a loader for each validation and test set, from YAML or a mapping.

    Relative paths in a file start at its folder. In evaluation each item goes to exactly one rank, so ranks may have
    unequal numbers of batches.
    """
    home = Path() if isinstance(config, Mapping) else Path(config).expanduser().parent
    settings = build(
        LoaderSettings, _plain(config) if isinstance(config, Mapping) else read_yaml(home / Path(config).name), ""
    )
    ranks = Ranks(rank, world_size)

    def placed(path: Path | None) -> Any:
        return path and home / path.expanduser()

    local = isinstance(settings.tokenizer, str) and (home / settings.tokenizer).is_dir()
    tokenizer = load_tokenizer(home / settings.tokenizer if local else settings.tokenizer)

    def dataset(given: Mapping[str, Path | Part], split: str) -> AudioTextDataset:
        parts = {name: x if isinstance(x, Part) else Part(path=x) for name, x in given.items()}
        blend = Blend(
            {name: replace(x, path=placed(x.path), root=placed(x.root)) for name, x in parts.items()},
            global_weight=settings.global_weight,
            seed=settings.seed,
            data_root=placed(settings.data_root),
            exclude=[placed(path) for path in settings.exclude],
            split=split,
        )
        return AudioTextDataset(
            blend, tokenizer, **vars(replace(settings.items, skipped_file=placed(settings.items.skipped_file)))
        )

    def evaluation(name: str, split: str) -> DataLoader[Any]:
        data = dataset({name: getattr(settings, split)[name]}, split)
        # A cap takes a seeded sample, since the first items of a listing are often all of one kind.
        chosen = np.sort(np.random.default_rng(settings.seed).permutation(len(data))[: settings.max_eval_items])
        # Accelerate's gather_for_metrics reads this to tell the last batch's items from those it added as padding.
        vars(data)["total_dataset_length"] = len(chosen)
        own, collator = EvaluationSampler(chosen, ranks), AudioTextCollator(tokenizer)
        return DataLoader(data, settings.batch_size, sampler=own, collate_fn=collator, num_workers=settings.num_workers)

    train = None
    if settings.train:
        data = dataset(settings.train, "train")
        sampler = EpochSampler(data, settings.batch_size, seed=settings.seed, rank=rank, world_size=world_size)
        train = TrainLoader(
            data, batch_sampler=sampler, collate_fn=AudioTextCollator(tokenizer), num_workers=settings.num_workers
        )
    valid, test = ({name: evaluation(name, split) for name in getattr(settings, split)} for split in ("valid", "test"))
    return Loaders(train, valid, test, tokenizer)


def _plain(config: Mapping[str, Any]) -> dict[str, Any]:
    """OmegaConf's containers too."""
    from omegaconf import OmegaConf

    plain: Any = OmegaConf.to_container(config, resolve=True) if OmegaConf.is_config(config) else config
    return dict(plain)
