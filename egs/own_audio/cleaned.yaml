# Whole recordings through a denoiser or separator of one's own. Any recipe can then take out/cleaned/audio as its corpus.
# python -m preprocess +recipe=egs/own_audio/cleaned.yaml output_dir=out/cleaned
sample_rate: 44100

corpus:
  max_duration: null
  speaker_folder: 0

stages:
  gate:
    _target_: noise_gate.NoiseGate
  audio:
    _target_: preprocess.stages.Audio
