# NeMo's SSL voice conversion (FastPitchSSLDataset): mel, pitch, merged content and speaker embeddings
layout: nemo_ssl
repair: false # the mean of the channels at its own level, as NeMo reads it
sample_rate: 22050
hop_length: 256

corpus:
  min_duration: 0.5 # the reader's own limits
  max_duration: 16

stages:
  audio:
    _target_: preprocess.stages.Audio
    pad_multiple: 1024
  mel:
    _target_: preprocess.stages.Mel
    preset: nemo
    n_fft: 1024
    n_mels: 80
    fmax: 8000
    drop_last_sample: true # so that there are exactly samples / 256 frames
  pitch:
    _target_: preprocess.stages.Pitch
    gate: false # as in NeMo
    fmax: 500
  ssl:
    _target_: preprocess.stages.Ssl
    model: facebook/wav2vec2-base-960h
    layer: -1
    kind: embedding_and_probs # or embedding, probs, log_probs
    merge_tokens: true
    speaker_output: null
  embedding:
    _target_: preprocess.stages.Embedding
    model: facebook/wav2vec2-base-960h # for a speaker-verification model, also set layer: -1 and standardize: false
    layer: 3
    standardize: true
    window_seconds: 2
    hop_seconds: 1
    output: speaker_embedding
  stats:
    _target_: preprocess.stages.Stats
    features: [pitch]
