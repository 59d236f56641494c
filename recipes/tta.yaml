# Text to audio: 10 s of 16 kHz audio and its mel for each caption
sample_rate: 16000
hop_length: 256

corpus:
  needs_text: true
  cues: true # subtitles or labels beside a recording make a clip of each cue
  speech: false # a caption keeps its brackets

stages:
  audio:
    _target_: preprocess.stages.Audio
    crop_seconds: 10
    pad_seconds: 10 # before the mel, since 0 is not silence in a log mel
  mel:
    _target_: preprocess.stages.Mel
    preset: hifigan
    n_fft: 1024
    n_mels: 80
