# Text to speech: audio, mel, energy, pitch, SSL content, speaker embedding and statistics
sample_rate: 22050
hop_length: 256

corpus:
  needs_text: true
  cues: true # subtitles or labels beside a recording make a clip of each cue

stages:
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
    method: pyin # or swiftf0, which is slower and stands up to loud noise
  ssl:
    _target_: preprocess.stages.Ssl
    model: facebook/wav2vec2-base-960h # a name on the Hugging Face hub, or a folder
    speaker_model: ge2e # or a model of WeSpeaker or 3D-Speaker in ONNX
  stats:
    _target_: preprocess.stages.Stats
