# WORLD vocoder features: F0, spectral envelope and aperiodicity (needs pyworld)
sample_rate: 24000
hop_length: 120 # 5 ms

stages:
  pitch:
    _target_: preprocess.stages.Pitch
    method: harvest # dio is much faster
    fmin: 71
    fmax: 800
  world:
    _target_: preprocess.stages.World
  stats:
    _target_: preprocess.stages.Stats
    features: [pitch]
