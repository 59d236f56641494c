"""The mel spectrograms that trainers expect."""

from typing import Any

_COMMON = {"pad_mode": "reflect", "clip_input": False, "center": True, "window": "periodic", "floor": 1e-5}

MEL_PRESETS: dict[str, dict[str, Any]] = {
    "hifigan": _COMMON | {"eps": 1e-9, "center": False},  # also VITS, BigVGAN and Amphion's default
    "tacotron": _COMMON | {"eps": 0.0, "clip_input": True},  # also FastSpeech 2 and Amphion's "taco"
    "nemo": _COMMON | {"eps": 1e-9, "window": "symmetric", "floor": 2.0**-126},  # the least normal float32
}
