# One person's recordings, to fine-tune a voice: whole sentences at one rate and one loudness
defaults: [curate, _self_]
sample_rate: 24000 # an export for a trainer sets its own

corpus:
  speaker_folder: 0 # subfolders are sittings, and not people

split: # a whole sitting is too much to hold out, and no trainer of a voice reads a test list
  by: segment
  valid: 0.02
  test: 0

keep:
  min: # an ordinary room passes
    dnsmos: 2.0
    dnsmos_background: 3.0

stages:
  speakers:
    link: false # the next stage compares the recordings
  voice:
    _target_: preprocess.stages.MainVoice
    sample: null # a clip of the person to keep, if that is not the one who speaks most
  cut:
    min_seconds: 1
    max_seconds: 15
    margin: 0.1 # of silence at each end
    whole_clips: true # a short recording keeps its text as it is
  solo: # DNSMOS misses much speech under music
    _target_: preprocess.stages.Solo
    max_db: -27.5
  audio:
    _target_: preprocess.stages.Audio
    normalize: loudness
    lufs: -23
    limit: true # so that a click does not keep its clip quiet
