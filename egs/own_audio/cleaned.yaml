# Whole recordings through a denoiser or separator of one's own. Their export is a corpus for any other recipe.
# python -m preprocess +recipe=egs/own_audio/cleaned.yaml export.format=parquet export.path=out/cleaned
sample_rate: 44100

corpus:
  max_duration: null

stages:
  gate:
    _target_: noise_gate.NoiseGate
  audio:
    _target_: preprocess.stages.Audio
