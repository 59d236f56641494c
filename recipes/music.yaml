# Music analysis by librosa: mel, MFCC, chroma, constant-Q, spectral descriptors, onset strength and tempo
sample_rate: 22050
hop_length: 512

corpus:
  speech: false # lyrics and captions keep their notes and brackets

stages:
  mel:
    _target_: preprocess.stages.Mel
    n_fft: 2048
    n_mels: 128
    clip_input: false # decoded MP3s often pass full scale
  mfcc:
    _target_: preprocess.stages.Mfcc
    n_mfcc: 20
  chroma:
    _target_: preprocess.stages.Chroma
    method: stft # or cqt, or cens
  cqt:
    _target_: preprocess.stages.ConstantQ
    n_bins: 84
    bins_per_octave: 12
  spectral:
    _target_: preprocess.stages.SpectralDescriptors
  onsets:
    _target_: preprocess.stages.OnsetStrength
  tempo:
    _target_: preprocess.stages.Tempo
