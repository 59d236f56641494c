"""The real model classes, small and with random weights."""

from pathlib import Path

SPEECH = {
    "hidden_size": 32,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
    "vocab_size": 6,
    "initializer_range": 0.05,
}
_DAC = {"encoder_hidden_size": 4, "decoder_hidden_size": 32, "hidden_size": 64, "downsampling_ratios": [2, 4, 5, 8]}
_SEANET = {"num_filters": 4, "hidden_size": 16, "codebook_dim": 16, "codebook_size": 64}
CODECS = {
    "Mimi": {
        **_SEANET,
        "vector_quantization_hidden_dimension": 8,
        "codebook_dim": 8,
        "upsample_groups": 16,
        "sliding_window": 30,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "intermediate_size": 32,
        "num_quantizers": 10,
        "layer_scale_initial_scale": 0.5,
    },
    "Encodec": {**_SEANET, "target_bandwidths": [1.5, 6.0], "num_lstm_layers": 1},
    "Dac": {**_DAC, "n_codebooks": 9, "codebook_size": 64, "sampling_rate": 24000},
    "Xcodec": {
        "codebook_size": 64,
        "codebook_dim": 96,
        "target_bandwidths": [0.5, 1.0],
        "acoustic_model_config": {"model_type": "dac", **_DAC},
        "semantic_model_config": {"model_type": "hubert", **SPEECH},
    },
    "WavTokenizer": {**_SEANET, "decoder_hidden_size": 32, "decoder_intermediate_size": 32, "decoder_num_layers": 1},
}


def speech_encoder(folder, name="Wav2Vec2ForCTC", seed=0, **settings):
    import torch
    import transformers

    torch.manual_seed(seed)
    cls = getattr(transformers, name)
    model = cls(cls.config_class(**SPEECH | settings))
    for parameter in model.parameters():  # norms and biases start at 1 and 0, which would hide mistakes
        parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return ge2e(Path(folder), seed)


def ge2e(folder, seed=0, hidden=16, width=32):
    """The ssl stage takes it from the folder of its encoder, and so downloads nothing."""
    import torch

    torch.manual_seed(seed)
    layers = {"lstm": torch.nn.LSTM(40, hidden, 3), "linear": torch.nn.Linear(hidden, width)}
    network = torch.nn.ModuleDict(layers)
    for name, parameter in network.named_parameters():  # or the biases would drown the sound
        parameter.data *= 0.1 if "bias" in name else 4
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({"model_state": network.state_dict()}, folder / "ge2e.pt")
    return folder


def clap(folder, *, fusion):
    import torch
    import transformers

    torch.manual_seed(0)
    audio = {
        "depths": [1, 1, 1, 1],
        "num_attention_heads": [1, 1, 1, 1],
        "patch_embeds_hidden_size": 8,
        "hidden_size": 64,
    }
    text = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.ClapConfig(
        text_config=text, audio_config=audio | {"enable_fusion": fusion}, projection_dim=12
    )
    transformers.ClapModel(config).save_pretrained(folder)
    transformers.ClapFeatureExtractor(truncation="fusion" if fusion else "rand_trunc").save_pretrained(folder)
    return folder


def codec(folder, name, seed=0, **settings):
    import torch
    import transformers

    torch.manual_seed(seed)
    cls = getattr(transformers, f"{name}Model")
    with_varied_codes(cls(cls.config_class(**CODECS[name] | settings))).save_pretrained(folder)
    return folder


def with_varied_codes(model):
    """Codebooks start at zero and convolutions near it, which would give every step the same code."""
    import torch

    for key, values in model.state_dict().items():
        if key.endswith(("embed", "embed_sum")):
            values.normal_(0, 0.05)
        elif "bias" in key:
            values.zero_()
        elif key.endswith("original0"):  # the norms of normalised weights
            values.fill_(1)
        elif "conv" in key and values.ndim == 3:
            torch.nn.init.kaiming_normal_(values, nonlinearity="linear")
    return model
