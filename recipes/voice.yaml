# One person's recordings as a set for fine-tuning a voice: whole sentences, at one rate and one loudness
defaults: [curate, _self_]
sample_rate: 24000

corpus:
  speaker_folder: 0 # subfolders are sittings, and not people

keep:
  min:
    dnsmos: 2.5

stages:
  cut:
    min_seconds: 1
    max_seconds: 15
    margin: 0.1
  audio:
    _target_: preprocess.stages.Audio
    normalize: loudness
    lufs: -23
