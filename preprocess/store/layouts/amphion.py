"""Amphion's layout. The output directory is one dataset in its ``processed_dir``, and is named as the dataset."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from preprocess.corpus.item import SPLITS, VARIANT_OF
from preprocess.dsp.types import Array
from preprocess.io.location import file_of
from preprocess.store.directory import Directory
from preprocess.store.format.info import PHONE_TABLE
from preprocess.store.format.output import Output, Placement
from preprocess.store.format.rows import seconds_of
from preprocess.store.layouts.native import Layout, plain_placement
from preprocess.store.ownership.owner import Publisher
from preprocess.store.statistics import Figures, everything, measure, nonzero, speaker_groups
from preprocess.text.symbols import ARPABET, NOISE, PADDING, PAUSE, SILENCE
from preprocess.util.wording import some_of

_FILES = {
    "mel": Placement("mels/{}.npy", "npy", "float32"),
    "linear": Placement("linears/{}.npy", "npy", "float32"),
    "pitch": Placement("pitches/{}.npy", "npy", "float64"),
    "voiced": Placement("uvs/{}.npy", "npy", "bool"),
    "energy": Placement("energys/{}.npy", "npy", "float32"),
    "audio": Placement("audios/{}.npy", "npy", "float32"),
    "phones": Placement("phones/{}.phone", "txt", "str"),
}
_FASTSPEECH2_FILES = {
    "phones": Placement("labs/{}.txt", "txt", "str"),
    "phone_durations": Placement("duration/{}.npy", "npy", "int64"),
    "phone_pitch": Placement("phone_pitches/{}.npy", "npy", "float64"),
    "phone_energy": Placement("phone_energys/{}.npy", "npy", "float32"),
}
_SPECIAL_NAMES = re.compile("eval|pitch_shift|formant_shift|equalizer|time_stretch")


@dataclass(frozen=True, kw_only=True)
class Amphion(Layout):
    name: ClassVar[str] = "amphion"
    flat: ClassVar[bool] = True
    has_index: ClassVar[bool] = True
    task: Literal["tts", "svc", "vocoder", "tta", "fastspeech2"] = "tts"

    def place(self, output: Output, settings: Mapping[str, Any]) -> Placement:
        if self.task == "tta" and output.name in ("mel", "audio"):
            return plain_placement(output, "wav" if output.encoding else "mel", "npy")
        if self.task == "fastspeech2" and output.name in _FASTSPEECH2_FILES:
            return _FASTSPEECH2_FILES[output.name]
        if self.task in ("tts", "fastspeech2") and output.name == "audio":
            return plain_placement(output, "audios", "npy")
        if output.axes == ("channels", "steps"):
            return Placement(f"{output.name}/{{}}.npy", "npy", output.dtype, time_first=True)
        return _FILES.get(output.name) or plain_placement(output, output.name, "npy")

    def needs_text(self, features: Mapping[str, Placement]) -> bool:
        return self.task in ("tts", "tta") and "phones" not in features

    def write_index(self, data: Directory, out: Publisher) -> None:
        dataset = data.root.name
        out.hints.append(f'In Amphion, set processed_dir to "{data.root.parent}" and dataset to ["{dataset}"].')
        if special := _SPECIAL_NAMES.search(dataset):
            out.warnings.append(
                f"Amphion treats a dataset name with {special[0]!r} in it specially. Prefer another output_dir."
            )
        splits = self._utterances(data, out)
        for split, utterances in splits.items():
            out.json(f"{split}.json", sorted(utterances, key=lambda x: x["Duration"]))
        for name in ("spk2id.json", "singers.json"):
            out.json(name, {_key(data, speaker): number for speaker, number in data.speakers.items()})
        for name in ("utt2spk", "utt2singer"):
            with out.open(name) as file:
                lines = (f"{dataset}_{x['Uid']}\t{dataset}_{x['Singer']}\n" for split in splits.values() for x in split)
                file.writelines(line.encode() for line in lines)
        out.json("meta_info.json", _meta_info(dataset, splits))
        for feature in data.features.keys() & {"pitch", "energy", "phone_pitch", "phone_energy"}:
            path = data.features[feature].placement.path.replace("{}.npy", "statistics.json")
            out.json(path, self._statistics(data, feature, out))
        if self.task == "fastspeech2":
            _warn_of_fastspeech2_limits(data, out)
        elif "phones" in data.features:
            # Amphion numbers the symbols in their sorted order, so with a whole table, added clips move none.
            symbols = _phones_in(data)
            if "phone_ids" in data.features:
                symbols |= data.phone_table().keys() - {PADDING}
            with out.open("symbols.dict") as file:
                file.writelines(f"{x} {n}\n".encode() for n, x in enumerate(["<eps>", *sorted(symbols - {"<eps>"})]))

    def _utterances(self, data: Directory, out: Publisher) -> dict[str, list[dict[str, Any]]]:
        # Readers that open "Path" take the whole file, so a part of one points at its stored audio if there is any.
        stored = "audio" in data.features and data.features["audio"].placement.container == "wav"
        reshaped = stored and len(data.info["features"]["audio"]["made"]["audio"]) > 1
        divided = {row["source"] for row in data.rows() if row["offset"] or "channel" in row}
        cut = bool(data.info.get("uncut"))
        has_parts = False
        splits: dict[str, list[dict[str, Any]]] = {split: [] for split in SPLITS}
        for row in data.rows():
            is_file = file_of(row["source"]) == row["source"] and VARIANT_OF not in row
            is_part = cut or not is_file
            has_parts |= is_part
            ours = stored and (is_part or reshaped or row["source"] in divided)
            utterance = {
                "Dataset": data.root.name,
                "Uid": row.get("file_stem", row["id"]),
                "Singer": _one_line(row["speaker"]),
                "Path": str(data.root / data.path(row, "audio")) if ours else row["source"],
                "Duration": seconds_of(row),
                "index": len(splits[row["split"]]),
                "Caption" if self.task == "tta" else "Text": row["text"] or "",
            }
            splits[row["split"]].append(utterance)
        if has_parts and not stored:
            out.warnings.append(
                'This recipe stores no WAV files, so the "Path" of a segment, variant or member is only its source. '
                "Do not use an Amphion reader that opens it."
            )
        return splits

    def _statistics(self, data: Directory, feature: str, out: Publisher) -> dict[str, Any]:
        """A speaker with nothing to measure gets the corpus's figures, so that the trainer finds every key."""
        groups = speaker_groups(data)
        voiced = _inliers if self.task in ("tts", "fastspeech2") else nonzero
        selections = {"voiced_positions": voiced, "total_positions": everything}
        found = {name: measure(data, groups, feature, select) for name, select in selections.items()}
        overall = {name: _amphions(figures[None]) for name, figures in found.items()}
        statistics = {}
        for group in groups:
            own = {name: _amphions(figures[group.speaker]) for name, figures in found.items() if figures[group.speaker]}
            if len(own) < len(found):
                out.warnings.append(
                    f"Speaker {group.speaker} has no voiced {feature}, and gets the corpus's statistics."
                )
            statistics[_key(data, group.speaker)] = overall | own
        if self.task == "fastspeech2":  # its model asks for the first of these speakers, and its dataset for the second
            for key in (_key(data, data.root.name), "LJSpeech_LJSpeech"):
                statistics.setdefault(key, overall)
        return statistics


def _amphions(figures: Figures) -> dict[str, float]:
    return {name: figures[name] if figures else 0.0 for name in ("mean", "std", "median", "min", "max")}


def _phones_in(data: Directory) -> set[str]:
    return {phone for line in data.load_each(range(len(data)), "phones") for phone in line.item().split(" ")}


def _warn_of_fastspeech2_limits(data: Directory, out: Publisher) -> None:
    phones = {phone.strip("{}") for phone in _phones_in(data)} if "phones" in data.features else set()
    if foreign := sorted(phones - ARPABET - {SILENCE, PAUSE, NOISE}):
        out.warnings.append(
            f"Amphion's FastSpeech 2 knows only ARPAbet, and would drop phones such as {some_of(foreign)} without a "
            f"word. Before training, add the symbols of {PHONE_TABLE} to its text/symbols.py, each with @ before it."
        )
    if "_" in data.root.name and len(data.speakers) > 1:
        out.warnings.append(
            "With use_spkid, Amphion misreads a dataset name that has _ in it. Prefer another output_dir."
        )


def _one_line(speaker: str) -> str:
    return re.sub(r"[\t\n\r]", lambda match: f"%{ord(match[0]):02X}", speaker)


def _key(data: Directory, speaker: str) -> str:
    return f"{data.root.name}_{_one_line(speaker)}"


def _inliers(values: Array) -> Array:
    """What Amphion's TTS statistics call voiced: a clip's values strictly within Tukey's fences."""
    low, high = np.percentile(values, [25, 75])
    return np.extract((values > low - 1.5 * (high - low)) & (values < high + 1.5 * (high - low)), values)


def _meta_info(dataset: str, splits: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    def size(utterances: list[dict[str, Any]]) -> dict[str, float]:
        return {"size": len(utterances), "hours": round(sum(x["Duration"] for x in utterances) / 3600, 4)}

    def minutes(utterances: list[dict[str, Any]]) -> dict[str, float]:
        totals = Counter[str]()
        for utterance in utterances:
            totals[f"{dataset}_{utterance['Singer']}"] += utterance["Duration"] / 60
        return {name: round(total, 2) for name, total in totals.most_common()}

    every = [utterance for utterances in splits.values() for utterance in utterances]
    singers = {"size": len(minutes(every)), "training_minutes": minutes(splits["train"]), "minutes": minutes(every)}
    return {
        "dataset": dataset,
        "statistics": size(every),
        **{name: size(x) for name, x in splits.items()},
        "singers": singers,
    }
