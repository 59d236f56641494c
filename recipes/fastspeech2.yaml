# FastSpeech 2 and other duration models: audio, mel, and each phone's id, duration, pitch and energy
defaults: [align, _self_]
sample_rate: 22050
hop_length: 256

stages:
  phones:
    punctuation: true # marks are kept among the phones, so that a question differs from a statement
  align:
    misfit_margin: 0.22 # leaves out clips with a wrong transcript; null keeps them
  audio:
    _target_: preprocess.stages.Audio
    trim: false # true cuts silence from both ends, for every feature
    normalize: none # or peak, or loudness
  mel:
    _target_: preprocess.stages.Mel
    preset: tacotron # or hifigan, or nemo
    n_fft: 1024
    n_mels: 80
    fmax: 8000
  energy:
    _target_: preprocess.stages.Energy
  pitch:
    _target_: preprocess.stages.Pitch
    method: swiftf0 # or pyin, which is faster
    fmax: 1100
  phone_ids:
    _target_: preprocess.stages.PhoneIds
  phone_means:
    _target_: preprocess.stages.PhoneMeans
  stats:
    _target_: preprocess.stages.Stats
    features: [pitch, energy, mel, phone_pitch, phone_energy]
    nonzero: [pitch, phone_pitch]
