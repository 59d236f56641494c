"""The real model classes, small and with random weights."""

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
