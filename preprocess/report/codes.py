"""A few clips beside the sound of their codes, so that one can hear what a codec keeps."""

from collections.abc import Sequence
from typing import Any

from preprocess.audio.resample import resample
from preprocess.errors import PreprocessError
from preprocess.models.checkpoint import locate
from preprocess.models.codecs.shape import codec_shape
from preprocess.report import media
from preprocess.report.drawing import RATE
from preprocess.report.findings import Examined, audio_of
from preprocess.store.directory import Directory
from preprocess.store.upgrade.model_digest import model_digest

_MOST_CLIPS, _SECONDS = 3, 8.0


def comparisons(data: Directory, clips: Sequence[Examined]) -> list[dict[str, Any]]:
    """For each feature of codes, either ``pairs`` of sounds or ``why_not``."""
    found = []
    for name, feature in data.info["features"].items():
        stage = data.info["recipe"]["stages"].get(feature["stage"], {})
        if stage.get("_target_") == "preprocess.stages.Codec" and clips:
            shown = {"name": name, "model": stage["model"], "codebooks": stage["codebooks"], "seconds": _SECONDS}
            try:
                found.append(shown | {"pairs": _pairs(data, name, stage, clips[:_MOST_CLIPS])})
            except PreprocessError as error:
                found.append(shown | {"why_not": str(error)})
    return found


def _pairs(data: Directory, name: str, stage: dict[str, Any], clips: Sequence[Examined]) -> list[dict[str, Any]]:
    """Pickled weights are never loaded here, since the directory may be a stranger's."""
    from preprocess.models.codecs.codec import decode

    checkpoint = locate(stage["model"], stage["revision"])
    if model_digest(checkpoint) != data.info["features"][name]["made"]["settings"]["weights"]:
        raise PreprocessError(f"{stage['model']} no longer has the weights that made them. Run the recipe again.")
    shape = codec_shape(checkpoint)
    sounds = decode(checkpoint, [data.load(clip.index, name)[:, : round(_SECONDS * shape.rate)] for clip in clips])
    pairs = []
    for clip, decoded in zip(clips, sounds, strict=True):
        samples = audio_of(data, clip.index, RATE, _SECONDS)
        original = None if samples is None else media.sound(samples)
        from_codes = media.sound(resample(decoded, shape.sample_rate, RATE))
        pairs.append({"clip": clip, "original": original, "decoded": from_codes})
    return pairs
