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
