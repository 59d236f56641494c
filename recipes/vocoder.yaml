# Neural vocoders: audio and a HiFi-GAN style mel
sample_rate: 24000
hop_length: 256

stages:
  audio:
    _target_: preprocess.stages.Audio
  mel:
    _target_: preprocess.stages.Mel
    preset: hifigan
    n_fft: 1024
    n_mels: 100
