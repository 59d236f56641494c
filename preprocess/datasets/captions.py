"""Text-to-audio training data."""

from collections.abc import Mapping, Sequence
from typing import Any

from preprocess.datasets.audio_language.tokens import MOST_TOKENS, load_tokenizer
from preprocess.datasets.collate import collate
from preprocess.datasets.offline import OfflineDataset, PathLike
from preprocess.errors import DirectoryError, SettingsError


class CaptionDataset(OfflineDataset):
    """Items have ``caption``, and their features are cut to the first ``frames`` frames, padded with silence.

    A training clip's caption is blanked with probability ``caption_dropout``. With a ``seed`` that depends only on
    it, the item and ``set_epoch``; without, on torch's generator, which differs between workers and epochs.
    """

    def __init__(
        self,
        directory: PathLike | Sequence[PathLike],
        split: str | None = "train",
        features: Sequence[str] | None = None,
        *,
        frames: int = 624,
        caption_dropout: float = 0.1,
        caption_field: str = "text",
        seed: int | None = None,
        expect: Mapping[str, Any] | None = None,
    ) -> None:
        if not 0 <= caption_dropout <= 1:
            raise SettingsError(f"caption_dropout={caption_dropout} must be a probability from 0 to 1.")
        super().__init__(directory, split, features, crop_frames=frames, seed=seed, expect=expect)
        self._dropout, self._field = caption_dropout, caption_field
        for part in self._parts:
            if not any(row.get(caption_field) for row in part.rows()):
                raise DirectoryError(
                    f"No clip in {part.root} has a {caption_field}. Name the captions' column with caption_field, or "
                    "with corpus.columns.text when you run the recipe."
                )

    def __getitem__(self, key: int | str) -> dict[str, Any]:
        index = self._index_of(key)
        item = super().__getitem__(index)
        dropped = item["split"] == "train" and self._epochs.generator(index % len(self)).random() < self._dropout
        item["caption"] = "" if dropped else str(item.get(self._field) or "")
        return item

    def _choose_start(self, index: int, places: int) -> int:
        return 0


class CaptionCollator:
    """``collate``, and the captions as ``input_ids`` and ``attention_mask``. ``tokenizer`` is a name or a tokenizer.

    Captions are cut at ``max_length`` tokens. Without it, one is refused if it has more than 512, or than the
    tokenizer's own limit.
    """

    def __init__(self, tokenizer: Any = "google-t5/t5-base", *, max_length: int | None = None) -> None:
        self.tokenizer, self._max_length = load_tokenizer(tokenizer), max_length

    def __call__(self, items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        batch, cuts = collate(items), self._max_length is not None
        tokens = self.tokenizer(
            batch["caption"], padding=True, truncation=cuts, max_length=self._max_length, return_tensors="pt"
        )
        most = self._max_length or min(self.tokenizer.model_max_length, MOST_TOKENS)
        for item, length in zip(items, tokens["attention_mask"].sum(1).tolist(), strict=True):
            if length > most:
                raise SettingsError(
                    f"The caption of {item.get('id', 'an item')} has {length:,} tokens, which is over the limit of "
                    f"{most}. Shorten it, or give CaptionCollator the max_length at which captions may be cut."
                )
        return batch | {name: tokens[name] for name in ("input_ids", "attention_mask")}
