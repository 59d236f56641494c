# Amphion's VITS: mel, linear spectrogram, audio, and phones from the corpus or on request from its text
layout: amphion
repair: false # the mean of the channels at its own level, as Amphion reads it
sample_rate: 22050
hop_length: 256

corpus:
  cues: true # subtitles or labels beside a recording make a clip of each cue

stages:
  audio:
    _target_: preprocess.stages.Audio
    encoding: float32
  mel:
    _target_: preprocess.stages.Mel
    preset: hifigan
    n_fft: 1024
    n_mels: 80
  linear:
    _target_: preprocess.stages.Linear
  phones:
    _target_: preprocess.stages.Phones
    from_text: false # true makes phones from the text, and numbers them
  phone_ids:
    _target_: preprocess.stages.PhoneIds
