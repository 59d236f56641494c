"""The architectures that the stages run, at their published sizes and with seeded random weights.

They take as long as the released models and need no download. ``small`` shrinks them for a test on the CPU.
"""

import tokenizers
import torch
import transformers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from tests.tiny_models import CODECS, SPEECH, with_varied_codes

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


def whisper(small):
    width, layers, heads = (16, 4, 1) if small else (768, 12, 12)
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
    """Whisper with its decoder, and with a vocabulary of the same layout that spells in bytes."""
    config = whisper(small)[0].config
    config.decoder_layers, config.decoder_ffn_dim = config.encoder_layers, config.encoder_ffn_dim
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    pieces = [*letters, *(f"t{number}" for number in range(50000)), ""]  # the last marks it as multilingual
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tasks = "translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"
    tokenizer.add_special_tokens(
        [f"<|{x}|>" for x in ("endoftext", "startoftranscript", *list(LANGUAGES)[:99], *tasks)]
    )
    model = transformers.WhisperForConditionalGeneration(config)
    return (
        model,
        transformers.WhisperFeatureExtractor(),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer),
    )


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
