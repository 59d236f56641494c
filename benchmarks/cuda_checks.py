"""Whether a device gives the CPU's answers: for each kind of model, in each precision, alone and in a batch."""

from dataclasses import replace

import numpy as np
import torch
import transformers
from scipy.spatial.distance import cdist

from benchmarks import random_models
from preprocess.audio.resample import resample
from preprocess.dsp.grid import Grid
from preprocess.stages import Codec, Embedding, Ssl, Units
from preprocess.stages.api import Context

# The most that a result may differ from the CPU's in float32, as a share of its norm.
TOLERANCE = {"float32": 1e-4, "bfloat16": 0.05, "float16": 0.01}
_LAST_LAYER = {"layer": -1, "speaker_model": None}
CASES = {
    "wav2vec2": (random_models.wav2vec2, Ssl, {"kind": "embedding_and_probs", "speaker_model": None}),
    "wav2vec2, merged tokens": (random_models.wav2vec2, Ssl, {"merge_tokens": True, "speaker_output": None}),
    "wav2vec2, windows": (random_models.wav2vec2, Embedding, {"layer": 3}),
    "HuBERT large": (random_models.hubert, Ssl, _LAST_LAYER),
    "WavLM": (random_models.wavlm, Ssl, _LAST_LAYER),
    "WavLM x-vector": (random_models.wavlm, Embedding, {"tail": "keep"}),
    "Whisper small": (random_models.whisper, Ssl, _LAST_LAYER),
    "GE2E": (None, Embedding, {}),
    "WeSpeaker in ONNX": (random_models.wespeaker, Embedding, {}),
    "CLAP": (random_models.clap, Embedding, {"window_seconds": 12.0, "hop_seconds": None}),
}
TOKEN_CASES = {
    "Mimi": (random_models.mimi, Codec, {}),
    "DAC": (random_models.dac, Codec, {}),
    "Units": (random_models.wav2vec2, Units, {"layer": 2}),
}
EQUAL_TOKENS = 0.99  # random codebooks have more near-ties than learned ones


def relative_error(found, expected):
    """The worst over clips and features."""
    errors = [
        np.linalg.norm(one[name] - reference[name]) / np.linalg.norm(reference[name])
        for one, reference in zip(found, expected, strict=True)
        for name in reference
    ]
    return float(np.max(errors))


def device_setting(device):
    """A run knows the pretended device as a GPU."""
    return f"device={device.replace('pretended', 'cuda')}"


def stage_for(name, folder, *, small):
    architecture, kind, settings = (CASES | TOKEN_CASES)[name]
    if architecture is None:
        saved = random_models.voice_encoder(folder, small=small)
    elif architecture is random_models.wespeaker:
        saved = random_models.exported(architecture, folder, small=small)
    else:
        saved = random_models.saved(architecture, folder, small=small)
    stage = kind(model=saved, **settings).resolve(Context(Grid(16000, 256), {}))
    if kind is Units:
        return replace(stage, _fitted={"centres": np.random.default_rng(0).normal(size=(50, stage.geometry.width))})
    return stage


def at_its_rate(stage, clips):
    """From 16 kHz, which is also the rate of the speaker model."""
    rate = stage._checkpoint.sample_rate if stage._checkpoint else 16000
    return [resample(clip, 16000, rate) for clip in clips]


def compute(stage, model, clips):
    results = stage.compute_batch(model, clips, {output.name for output in stage.outputs})
    if getattr(stage, "merge_tokens", False):
        # A near-tie between two tokens may move a boundary, which leaves the sum over all steps as it is.
        return [{"content": result["content"] @ result["content_runs"]} for result in results]
    return results


def check_models(speech, device, folder, *, small):
    """Print a row for each case, and return what failed. ``speech`` is at 16 kHz."""
    # The longest clip goes through in two chunks.
    lengths = (1.3, 0.03) if small else (43.0, 9.7, 4.1, 1.3, 0.03)
    clips = [speech[1000 * n :][: round(16000 * seconds)] for n, seconds in enumerate(lengths, 8)]
    failures = []
    print("\nRelative error against the CPU in float32 / between a clip alone and in a batch")
    for name in CASES:
        stage = stage_for(name, folder, small=small)
        batch = at_its_rate(stage, clips)
        expected, cells = compute(stage, stage.load("cpu"), batch), []
        for precision in ["float32"] if device == "cpu" else TOLERANCE:
            variant = replace(stage, precision=precision)
            model = variant.load(device)
            together = compute(variant, model, batch)
            alone = [compute(variant, model, [clip])[0] for clip in batch]
            errors = relative_error(together, expected), relative_error(alone, together)
            cells.append(f"{precision} {errors[0]:.0e} / {errors[1]:.0e}")
            if not all(error <= TOLERANCE[precision] for error in errors):
                failures.append(f"{name} in {precision}")
        print(f"  {name}: {', '.join(cells)}", flush=True)
    return failures


def _stock_tokens(stage, clip):
    """By transformers alone, on the CPU."""
    model = transformers.AutoModel.from_pretrained(stage.model)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(stage.model)
    inputs = extractor(clip, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    wave = torch.as_tensor(inputs.input_values)  # DAC's extractor gives an array all the same
    with torch.inference_mode():
        if isinstance(stage, Codec):
            return model.encode(wave).audio_codes[0, : stage.codebooks].numpy()
        states = model(wave, output_hidden_states=True).hidden_states[stage.layer][0]
    return cdist(states.numpy(), stage.fitted["centres"]).argmin(1)


def check_tokens(speech, device, folder, *, small):
    """The stages that give whole numbers, in float32, against transformers' own models."""
    clips = [speech[8000:][: round(16000 * seconds)] for seconds in ((1.3, 0.03) if small else (33.0, 4.1, 0.03))]
    failures = []
    print("\nTokens that equal transformers' on the CPU")
    for name in TOKEN_CASES:
        stage = stage_for(name, folder, small=small)
        batch = at_its_rate(stage, clips)
        expected = np.concatenate([_stock_tokens(stage, clip) for clip in batch], -1)
        found = np.concatenate([result[stage.output] for result in compute(stage, stage.load(device), batch)], -1)
        print(f"  {name}: float32 {np.mean(found == expected):.2%}", flush=True)
        if np.mean(found == expected) < EQUAL_TOKENS:
            failures.append(name)
    return failures
