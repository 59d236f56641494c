"""The architectures that the stages run, at their published sizes and with seeded random weights.

They take as long as the released models and need no download. ``small`` shrinks them for a test on the CPU.
"""

import warnings

import tokenizers
import torch
import transformers
from torch import nn
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from preprocess.util.resources import SAMPLE
from tests.tiny_models import CODECS, SPEECH, ge2e, with_varied_codes

# What the recogniser says in every window: the 71 words of 25 s of the sample.
SAID = " ".join(f"{path.read_text().strip()}." for path in sorted(SAMPLE.glob("austen/*.txt"))).split()
_LOGIT = 14  # of the token that is due, which gives it a probability of about 0.9
_HUBERT_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
_NORM_FIRST = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}


def wav2vec2(small):
    config = transformers.Wav2Vec2Config(**(SPEECH if small else {}))
    return transformers.Wav2Vec2ForCTC(config), transformers.Wav2Vec2FeatureExtractor()


def hubert(small):
    config = transformers.HubertConfig(**(SPEECH if small else _HUBERT_LARGE), **_NORM_FIRST)
    return transformers.HubertModel(config), transformers.Wav2Vec2FeatureExtractor()


def wavlm(small):
    config = transformers.WavLMConfig(**(SPEECH if small else {}))
    return transformers.WavLMForXVector(config), transformers.Wav2Vec2FeatureExtractor()


def whisper(small, least_width=16):
    width, layers, heads = (least_width, 4, 1) if small else (768, 12, 12)
    config = transformers.WhisperConfig(
        d_model=width,
        encoder_layers=layers,
        encoder_attention_heads=heads,
        encoder_ffn_dim=4 * width,
        decoder_layers=1,  # which no stage runs
        decoder_attention_heads=heads,
    )
    return transformers.WhisperModel(config), transformers.WhisperFeatureExtractor()


def recognizer(small):
    """Whisper with its decoder, and a vocabulary of the same layout in which each word of ``SAID`` is one token."""
    config = whisper(small, least_width=64)[0].config  # a narrower one could not tell so many tokens apart
    config.decoder_layers, config.decoder_ffn_dim = config.encoder_layers, config.encoder_ffn_dim
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = [f"Ġ{word}" for word in SAID]  # Ġ stands for a space
    pieces = [*letters, *dict.fromkeys(words)]
    pieces += [*(f"t{number}" for number in range(len(pieces), 50256)), ""]  # the last marks it as multilingual
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(numbers, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tasks = "translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"
    tokenizer.add_special_tokens(
        [f"<|{x}|>" for x in ("endoftext", "startoftranscript", *list(LANGUAGES)[:99], *tasks)]
    )
    model = transformers.WhisperForConditionalGeneration(config)
    script = "<|en|>", "<|transcribe|>", "<|notimestamps|>", *words, "<|endoftext|>"
    _make_it_say(model.model.decoder, [tokenizer.token_to_id(token) for token in script])
    return (
        model,
        transformers.WhisperFeatureExtractor(),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer),
    )


def _make_it_say(decoder, tokens):
    """A random decoder loops or says nothing. So each position points at one token, louder than all the blocks."""
    embeddings = decoder.embed_tokens.weight.data
    embeddings -= embeddings.mean(1, keepdim=True)
    scale = embeddings.shape[1] ** 0.5  # the length of a normalised state
    embeddings[:] = _LOGIT / scale * nn.functional.normalize(embeddings)
    decoder.embed_positions.weight.data[: len(tokens)] = 8 * scale * nn.functional.normalize(embeddings[tokens])


class Segmentation(nn.Module):
    """The layers of pyannote's model. It always hears the first voice alone."""

    def __init__(self, small):
        super().__init__()
        width, depth = (4, 1) if small else (128, 4)
        shapes = (1, 80, 251, 10), (80, 60, 5), (60, 60, 5)
        blocks = [(nn.Conv1d(*x), nn.MaxPool1d(3), nn.InstanceNorm1d(x[1]), nn.LeakyReLU()) for x in shapes]
        self.front = nn.Sequential(*(layer for block in blocks for layer in block))
        self.lstm = nn.LSTM(60, width, depth, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.Linear(width, width), nn.Linear(width, 7))
        self.head[-1].bias.data[1] = 5

    def forward(self, waves):
        return self.head(self.lstm(self.front(waves).transpose(1, 2))[0]).log_softmax(2)


class MeanOverTime(nn.Linear):
    def forward(self, features):
        return super().forward(features).relu().mean(1)


def segmentation(small):
    return Segmentation(small), torch.zeros(1, 1, 159_744), {"waves": {}}


def wespeaker(small):
    """Only its input is WeSpeaker's, since ONNX Runtime runs whatever follows."""
    return MeanOverTime(80, 32), torch.zeros(1, 100, 80), {"feats": {0: "batch", 1: "frames"}}


def clap(small):
    audio = {"depths": [1] * 4, "num_attention_heads": [1] * 4, "patch_embeds_hidden_size": 8, "hidden_size": 64}
    config = transformers.ClapAudioConfig(**(audio if small else {}))
    return transformers.ClapAudioModelWithProjection(config), transformers.ClapFeatureExtractor(truncation="rand_trunc")


def mimi(small):
    model = transformers.MimiModel(transformers.MimiConfig(**(CODECS["Mimi"] if small else {})))
    return with_varied_codes(model), transformers.EncodecFeatureExtractor()


def dac(small):
    model = transformers.DacModel(transformers.DacConfig(**(CODECS["Dac"] if small else {})))
    rate, hop = model.config.sampling_rate, model.config.hop_length
    return with_varied_codes(model), transformers.DacFeatureExtractor(sampling_rate=rate, hop_length=hop)


def saved(architecture, parent, *, small):
    """The folder in ``parent`` that holds the model, which is written on first use."""
    folder = parent / architecture.__name__
    if not folder.exists():
        torch.manual_seed(0)
        model, *others = architecture(small)
        for parameter in model.parameters():
            if parameter.ndim == 1:  # norms and biases start at 1 and 0, which would hide mistakes
                parameter.data += 0.02 * torch.randn_like(parameter)
        for part in (model, *others):
            part.save_pretrained(folder)
    return str(folder)


def exported(architecture, parent, *, small):
    """The model as a file in ONNX."""
    path = parent / f"{architecture.__name__}.onnx"
    torch.manual_seed(0)
    network, example, axes = architecture(small)
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs another package
        torch.onnx.export(network, (example,), path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    return str(path)


def voice_encoder(parent, *, small):
    return str(ge2e(parent / "ge2e") if small else ge2e(parent / "ge2e", hidden=256, width=256))
