# NeMo's FastPitch (TTSDataset): log mel, pitch, voicing, energy and pitch statistics
layout: nemo_fastpitch
repair: false # the mean of the channels at its own level, as NeMo reads it
sample_rate: 22050
hop_length: 256

corpus:
  needs_text: true
  cues: true # subtitles or labels beside a recording make a clip of each cue

stages:
  audio:
    _target_: preprocess.stages.Audio
  mel:
    _target_: preprocess.stages.Mel
    preset: nemo
    n_fft: 1024
    n_mels: 80
    fmax: 8000
  energy:
    _target_: preprocess.stages.Energy
  pitch:
    _target_: preprocess.stages.Pitch
    gate: false # as in NeMo
    fmax: 2093.004522404789 # C7
    probability: true
  stats:
    _target_: preprocess.stages.Stats
    features: [pitch, energy]
