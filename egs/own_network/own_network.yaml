# python -m preprocess +recipe=egs/own_network/own_network.yaml
defaults: [clip_embeddings, _self_]

stages:
  embedding:
    network:
      _target_: band_levels.BandLevels # found beside this recipe
      bands: 32
    network_sample_rate: 16000
