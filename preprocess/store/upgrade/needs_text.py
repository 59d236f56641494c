"""An older ``dataset.json`` does not say whether its recipe is meant for text, so the recipe's name must tell."""

from preprocess.store.format.description import Info

_FOR_TEXT = ("tts", "tta", "amphion_tta", "amphion_vits", "nemo_fastpitch")


def needs_text(info: Info) -> bool:
    return bool(info["recipe"]["corpus"].get("needs_text", info["recipe"]["name"] in _FOR_TEXT))
