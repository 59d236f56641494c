"""Audio in sliding windows, with a prompt and an output, for audio-language models."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import Dataset

from preprocess.audio.load import load_audio
from preprocess.audio.resample import fit
from preprocess.datasets.audio_language.blend import Blend
from preprocess.datasets.audio_language.tokens import DEFAULT_TEMPLATE, Template, load_tokenizer
from preprocess.dsp.level import peak
from preprocess.dsp.types import Samples
from preprocess.errors import ClipError, SettingsError
from preprocess.store.format.info import to_json_line
from preprocess.text.transcripts import CROP_SLACK, fills

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ItemSettings:
    """``AudioTextDataset``'s keyword arguments and their defaults, as a file of settings holds them."""

    template: str = DEFAULT_TEMPLATE
    max_tokens: int | None = None
    sample_rate: int = 16000
    window_seconds: float = 10.0
    overlap_seconds: float = 0.0
    max_windows: int = 3
    peak_scale: bool = False
    quantize: bool = False
    on_error: Literal["raise", "skip"] = "raise"
    skipped_file: Path | None = None


class AudioTextDataset(Dataset[dict[str, Any] | None]):
    """``items`` is a ``Blend`` or one dataset's path; ``tokenizer`` is a name or a tokenizer, which may gain tokens.

    An item has ``audio`` (windows, samples), ``window_mask``, ``input_ids`` and the fields of the blend's row. It
    raises ``ClipError`` if it is unreadable, if its transcript outlasts the windows, or if it has more than 512 tokens
    and no ``max_tokens`` says where to cut. With ``on_error="skip"`` it is then None, is logged, and is appended to
    ``skipped_file``, which a blend's ``exclude`` can take.
    """

    def __init__(
        self,
        items: Blend | str | os.PathLike[str],
        tokenizer: Any,
        *,
        template: str = ItemSettings.template,
        max_tokens: int | None = ItemSettings.max_tokens,
        sample_rate: int = ItemSettings.sample_rate,
        window_seconds: float = ItemSettings.window_seconds,
        overlap_seconds: float = ItemSettings.overlap_seconds,
        max_windows: int = ItemSettings.max_windows,
        peak_scale: bool = ItemSettings.peak_scale,
        quantize: bool = ItemSettings.quantize,
        on_error: Literal["raise", "skip"] = ItemSettings.on_error,
        skipped_file: str | os.PathLike[str] | None = ItemSettings.skipped_file,
    ) -> None:
        self._window = round(window_seconds * sample_rate)
        self._hop = self._window - round(overlap_seconds * sample_rate)
        if not 0 < self._hop <= self._window or max_windows < 1:
            raise SettingsError("overlap_seconds must be from 0 to below window_seconds, and max_windows 1 or more.")
        if on_error not in ("raise", "skip"):
            raise SettingsError(f"on_error={on_error!r} must be 'raise' or 'skip'.")
        self.items = items if isinstance(items, Blend) else Blend({os.path.basename(items): items})
        self.tokenizer = load_tokenizer(tokenizer)
        self._template = Template(template, self.tokenizer, max_tokens)
        self._rate, self._max_windows, self._peak_scale, self._quantize = sample_rate, max_windows, peak_scale, quantize
        self._skip, self._skipped_file = on_error == "skip", skipped_file

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> dict[str, Any] | None:
        row = self.items[index]
        try:
            samples = self._samples(row)
            ids = self._template.encode(row["prompt"], row["output"], f"{row['id']} in {row['dataset']}")
        except ClipError as error:
            if not self._skip:
                raise
            log.warning("Skipped %s: %s", row["id"], error)
            if self._skipped_file:
                with open(self._skipped_file, "ab", buffering=0) as file:  # one write, so workers' lines never mix
                    reject = {"stage": "decode", "reason": error.reason, "message": error.message}
                    file.write(to_json_line({"id": row["id"], "source": row["source"], **reject}))
            return None
        count = 1 + math.ceil(max(len(samples) - self._window, 0) / self._hop)
        padded = torch.from_numpy(fit(samples, self._window + (count - 1) * self._hop))
        return row | {
            "audio": padded.unfold(0, self._window, self._hop).clone(),
            "window_mask": torch.ones(count, dtype=torch.long),
            "input_ids": torch.tensor(ids, dtype=torch.long),
        }

    def _samples(self, row: Mapping[str, Any]) -> Samples:
        """No more than the windows hold. A sound may be cropped under its caption, but not under its transcript."""
        most = self._window + (self._max_windows - 1) * self._hop
        seconds = most / self._rate
        duration = min(row["duration"] or math.inf, seconds + 2 * CROP_SLACK)
        samples = load_audio(
            row["source"], sample_rate=self._rate, offset=row["offset"], duration=duration, channel=row["channel"]
        )
        is_cropped = len(samples) > most + CROP_SLACK * self._rate
        if is_cropped and fills(row["output"], seconds):
            raise ClipError(
                "too_long",
                f"{row['id']} in {row['dataset']} lasts longer than the {seconds:g} s that its windows hold, and its "
                "text is as long as a transcript, whose end would not be heard. Raise max_windows, cut the recording "
                "with +recipe=curate, or leave such items out with on_error='skip'.",
            )
        samples = samples[:most]
        if self._peak_scale and (highest := peak(samples)) > 0:
            samples = samples / np.float32(highest)
        if self._quantize:
            samples = np.trunc(np.clip(samples, -1, 1) * np.float32(32767)) / np.float32(32767)
        return samples


class AudioTextCollator:
    """Pads windows and tokens, and leaves skipped items out. ``max_windows`` cuts windows and mask together."""

    def __init__(self, tokenizer: Any, *, max_windows: int | None = None) -> None:
        if getattr(tokenizer, "pad_token_id", None) is None:
            raise SettingsError("The collator needs the dataset's own tokenizer: pass dataset.tokenizer.")
        self._pad, self._side, self._max_windows = tokenizer.pad_token_id, tokenizer.padding_side, max_windows

    def __call__(self, items: Sequence[Mapping[str, Any] | None]) -> dict[str, Any]:
        kept = [item for item in items if item is not None]

        def padded(tensors: list[torch.Tensor], value: int, side: str = "right") -> torch.Tensor:
            if not tensors:
                return torch.zeros(0, 0, dtype=torch.long)
            return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side)

        batch: dict[str, Any] = {}
        for name in ("id", "dataset", "source", "prompt", "output"):
            batch[name] = [item[name] for item in kept]
        for name in ("audio", "window_mask"):
            batch[name] = padded([item[name][: self._max_windows] for item in kept], 0)
        if not kept:
            batch["audio"] = torch.zeros(0, 0, 0)
        batch["input_ids"] = padded([item["input_ids"] for item in kept], self._pad, self._side)
        batch["attention_mask"] = padded([torch.ones_like(item["input_ids"]) for item in kept], 0, self._side)
        return batch
