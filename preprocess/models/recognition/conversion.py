"""A Whisper checkpoint in CTranslate2's format, which is made once and kept in the cache."""

import gc
import logging
import os
import sys
import tempfile
from functools import partial
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from preprocess.errors import SettingsError
from preprocess.models.checkpoint import Checkpoint
from preprocess.models.memory import release_memory
from preprocess.models.recognition.whisper_vocabulary import TOKENIZER, Vocabulary, files_digest
from preprocess.util.hashing import hash_value
from preprocess.util.paths import cache_folder
from preprocess.util.subprocesses import start_process

log = logging.getLogger(__name__)
_VERSION = 1  # of what is added here to the converter's work


def converted(checkpoint: Checkpoint, precision: str) -> Path:
    """A child process does the work, since it gives back the memory of transformers and of the float32 weights."""
    versions = _VERSION, metadata.version("ctranslate2")
    key = hash_value([checkpoint.weights, checkpoint.config, files_digest(checkpoint), *versions])
    folder = cache_folder() / "whisper" / f"{key}-{precision}"
    if folder.is_dir():
        return folder
    log.info("Converting %s to %s, which is needed only once.", checkpoint.name, precision)
    with tempfile.TemporaryFile() as said:
        child = start_process(partial(_convert_once, checkpoint, precision, folder), said, said)
        try:
            code = child.wait()
        finally:
            child.kill()
        said.seek(0)
        last_line = said.read().decode(errors="replace").strip().rpartition("\n")[2]
    if code < 0:
        raise SettingsError(f"Converting {checkpoint.name} was ended by signal {-code}. Check that memory is free.")
    if code:
        raise SettingsError(f"{checkpoint.name} was not converted. {last_line}")
    return folder


def _convert_once(checkpoint: Checkpoint, precision: str, folder: Path) -> None:
    """The lock is held here, since this process may outlive a run that is killed."""
    unfinished = folder.with_suffix(".unfinished")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if folder.is_dir():
                return
            _convert(checkpoint, precision, unfinished)
            for path in unfinished.iterdir():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            unfinished.rename(folder)
    except OSError as error:
        sys.exit(f"{folder.parent} cannot be written: {error.strerror}. Set XDG_CACHE_HOME to a folder with room.")
    except SettingsError as error:
        sys.exit(" ".join(str(error).split()))


def _convert(checkpoint: Checkpoint, precision: str, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter
    from transformers import PreTrainedTokenizerFast

    from preprocess.models.loading import load_pretrained
    from preprocess.models.recognition.alignment_heads import sharpest_heads

    if checkpoint.config.get("activation_function", "gelu") != "gelu" or checkpoint.config.get("scale_embedding"):
        raise SettingsError("It is not built as Whisper is. Give a model with GELU and without scale_embedding.")
    vocabulary = Vocabulary(checkpoint)
    heads = sharpest_heads(checkpoint, vocabulary)
    gc.collect()
    release_memory()

    class Converter(TransformersConverter):  # type: ignore[misc]
        def load_model(self, *_: object, **__: object) -> object:
            """Ours refuses pickles and missing weights."""
            model = load_pretrained(checkpoint, "WhisperForConditionalGeneration", "cpu")
            # The converter joins these in copies. Taken from a second mapping of the file, they then leave memory.
            for name, layer in load_pretrained(checkpoint, "WhisperForConditionalGeneration", "cpu").named_modules():
                if name.endswith(("self_attn.q_proj", "k_proj", "v_proj")):
                    model.set_submodule(name, layer)
            model.generation_config.lang_to_id = vocabulary.languages  # a fine-tuned model often lists none
            model.generation_config.alignment_heads = heads
            return model

        def load_tokenizer(self, *_: object, **__: object) -> object:
            return PreTrainedTokenizerFast(tokenizer_file=str(Path(checkpoint.folder, TOKENIZER)))

    Converter(checkpoint.folder).convert(str(folder), quantization=precision, force=True)
