# Singing voice conversion: mel and its extrema, pitch, energy, and content from Whisper and wav2vec2
sample_rate: 24000
hop_length: 256

stages:
  solo: # leaves out clips with accompaniment, in which the pitch would be the bass's
    _target_: preprocess.stages.Solo
  mel:
    _target_: preprocess.stages.Mel
    preset: hifigan
    n_fft: 1024
    n_mels: 100
  pitch:
    _target_: preprocess.stages.Pitch
    method: swiftf0
    fmin: 50
    fmax: 1100
  energy:
    _target_: preprocess.stages.Energy
    mode: mel
  whisper:
    _target_: preprocess.stages.Ssl
    model: openai/whisper-small # 768 wide; Amphion's default, openai/whisper-medium, is 1024
    layer: -1
    normalize: false
    output: whisper
    speaker_output: null
  content:
    _target_: preprocess.stages.Ssl
    model: facebook/wav2vec2-base-960h # 768 wide; for a ContentVec checkpoint, also set projection: final_proj
    normalize: false
    speaker_output: null
  extrema:
    _target_: preprocess.stages.Extrema
  stats:
    _target_: preprocess.stages.Stats
