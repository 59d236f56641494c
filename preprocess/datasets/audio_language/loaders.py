"""Audio-language DataLoaders from a YAML file."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from preprocess.corpus.item import SPLITS
from preprocess.datasets.audio_language.audio_text import AudioTextCollator, AudioTextDataset, ItemSettings
from preprocess.datasets.audio_language.blend import Blend, Part, SharedPart
from preprocess.datasets.audio_language.tokens import load_tokenizer
from preprocess.datasets.sampling.batches import EpochSampler
from preprocess.datasets.sampling.sampler import EvaluationSampler, Ranks
from preprocess.util.schema import build
from preprocess.util.yaml_file import read_yaml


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
    unequal numbers of batches. No clip of a validation or test set is trained on.
    """
    if isinstance(config, Mapping):
        home, values = Path(), _plain(config)
    else:
        file = Path(config).expanduser()
        home, values = file.parent, read_yaml(file)
    settings = build(LoaderSettings, values, "")
    ranks = Ranks(rank, world_size)

    def placed(path: Path | None) -> Any:
        return path and home / path.expanduser()

    local = isinstance(settings.tokenizer, str) and (home / settings.tokenizer).is_dir()
    tokenizer = load_tokenizer(home / settings.tokenizer if local else settings.tokenizer)

    parts = _parts_by_key(settings, placed)

    def dataset(given: Mapping[str, Part], split: str, apart_from: Sequence[Blend] = ()) -> AudioTextDataset:
        blend = Blend(
            given,
            global_weight=settings.global_weight,
            seed=settings.seed,
            data_root=placed(settings.data_root),
            exclude=[placed(path) for path in settings.exclude],
            split=split,
            apart_from=apart_from,
        )
        items = replace(settings.items, skipped_file=placed(settings.items.skipped_file))
        return AudioTextDataset(blend, tokenizer, **vars(items))

    held_out: list[Blend] = []

    def evaluation(name: str, split: str) -> DataLoader[Any]:
        data = dataset({name: parts[split][name]}, split)
        if parts[split][name].split != "train":  # which asks for a measure on the training clips
            held_out.append(data.items)
        # A cap takes a seeded sample, since the first items of a listing are often all of one kind.
        chosen = np.sort(np.random.default_rng(settings.seed).permutation(len(data))[: settings.max_eval_items])
        # Accelerate's gather_for_metrics reads this to tell the last batch's items from those it added as padding.
        vars(data)["total_dataset_length"] = len(chosen)
        own, collator = EvaluationSampler(chosen, ranks), AudioTextCollator(tokenizer)
        return DataLoader(data, settings.batch_size, sampler=own, collate_fn=collator, num_workers=settings.num_workers)

    valid, test = ({name: evaluation(name, split) for name in parts[split]} for split in ("valid", "test"))
    train = None
    if settings.train:
        data = dataset(parts["train"], "train", held_out)
        sampler = EpochSampler(data, settings.batch_size, seed=settings.seed, rank=rank, world_size=world_size)
        train = TrainLoader(
            data, batch_sampler=sampler, collate_fn=AudioTextCollator(tokenizer), num_workers=settings.num_workers
        )
    return Loaders(train, valid, test, tokenizer)


def _parts_by_key(settings: LoaderSettings, placed: Callable[[Path | None], Any]) -> dict[str, dict[str, Part]]:
    """The datasets under train, valid and test. Those whose path serves several splits say so."""
    parts: dict[str, dict[str, Part]] = {key: {} for key in SPLITS}
    splits_of = defaultdict[Path, set[str]](set)
    for key in SPLITS:
        for name, given in getattr(settings, key).items():
            part = given if isinstance(given, Part) else Part(path=given)
            parts[key][name] = part = replace(part, path=placed(part.path), root=placed(part.root))
            splits_of[part.path.resolve()].add(part.split or key)
    for named in parts.values():
        for name, part in named.items():
            splits = splits_of[part.path.resolve()]
            if len(splits) > 1:
                named[name] = SharedPart(**vars(part), splits=sorted(splits))
    return parts


def _plain(config: Mapping[str, Any]) -> dict[str, Any]:
    """OmegaConf's containers too."""
    from omegaconf import OmegaConf

    plain: Any = OmegaConf.to_container(config, resolve=True) if OmegaConf.is_config(config) else config
    return dict(plain)
