# One vector per track, as a memory-mappable table for each split
sample_rate: 16000 # the encoder gets its own rate, whatever this is

corpus:
  max_duration: null # only the start of a long track is decoded

stages:
  embedding:
    _target_: preprocess.stages.Embedding
    model: openai/whisper-base # or CLAP, wav2vec2, HuBERT, WavLM, or your own network
    window_seconds: 30
    hop_seconds: null # end to end
    max_windows: 8
    tail: weighted # a last, shorter window counts by its length
    normalize: false
    precision: float32 # or bfloat16, float16
  table:
    _target_: preprocess.stages.EmbeddingTable
    dat: false
