# From raw recordings to a clean corpus: segments of one speaker each, with their text and quality
sample_rate: 16000
language: auto # or the corpus's, such as en

corpus:
  cues: recording # subtitles beside a recording say where to cut it, and give the text

keep: # a new threshold computes nothing, and null lifts one
  min:
    dnsmos: 2.0 # damaged speech; plain speech in a real room has as little as 2.3
    dnsmos_background: 3.1 # speech under music or loud noise
    bandwidth: 5000
    speaking_rate: 5
  max:
    clipping: 0.001
    speaking_rate: 25
    text_error: 0.4

stages:
  speech:
    _target_: preprocess.stages.Speech
  speakers:
    _target_: preprocess.stages.Speakers
    count: null # the number of speakers in each recording, if you know it
    link: true # one name for a voice in all recordings
  cut:
    _target_: preprocess.stages.CutSpeech
    min_seconds: 2
    max_seconds: 30
  transcribe:
    _target_: preprocess.stages.Transcribe
    model: openai/whisper-small # on a GPU, openai/whisper-large-v3-turbo
  check:
    _target_: preprocess.stages.Transcript
  quality:
    _target_: preprocess.stages.Quality
  rate:
    _target_: preprocess.stages.SpeakingRate
