"""Which heads of Whisper's decoder follow the speech while it reads a text letter by letter.

The heads that a model's files list were chosen for whole tokens, and a fine-tuned model often lists none.
"""

import gc

import numpy as np
import soundfile
import torch

from preprocess.models.checkpoint import Checkpoint
from preprocess.models.loading import load_pretrained
from preprocess.models.recognition import word_times
from preprocess.models.recognition.heard import written_words
from preprocess.models.recognition.spectrogram import RATE, log_mel
from preprocess.models.recognition.whisper_vocabulary import Vocabulary
from preprocess.util.resources import SAMPLE

_HEADS = 10


def sharpest_heads(checkpoint: Checkpoint, vocabulary: Vocabulary) -> list[tuple[int, int]]:
    """Each as its block and its place there. Such a head gives each step to few tokens."""
    paths = sorted(SAMPLE.glob("austen/*.flac"))  # 25 s, over which some heads lose their place
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])
    words = written_words("".join(f" {path.with_suffix('.txt').read_text().strip()}" for path in paths))
    opening = vocabulary.opening("en")
    spelling = word_times.spelt(words, vocabulary.tokens, checkpoint.config["max_target_positions"] - len(opening))
    tokens = torch.tensor([opening + [token for word in spelling for token in word]])
    mel = torch.from_numpy(log_mel(samples, checkpoint.config["num_mel_bins"]))
    # Weights are read from the file as they are used. With a model for each half, only one half is in memory.
    states = load_pretrained(checkpoint, "AutoModel", "cpu").encoder(mel[None]).last_hidden_state
    gc.collect()
    model = load_pretrained(checkpoint, "AutoModel", "cpu")
    model.set_attn_implementation("eager")  # which alone gives its weights
    decoded = model.decoder(tokens, encoder_hidden_states=states, output_attentions=True, use_cache=False)
    steps = int(len(samples) / RATE / word_times.STEP_SECONDS)
    heard = [x[0, :, len(opening) - 1 :, :steps] for x in decoded.cross_attentions]  # (heads, tokens, steps)
    sharpness = torch.cat([weights.square().sum(1).sqrt().sum(1) for weights in heard])
    best = sharpness.topk(min(_HEADS, len(sharpness))).indices.tolist()
    return sorted(divmod(head, model.config.decoder_attention_heads) for head in best)
