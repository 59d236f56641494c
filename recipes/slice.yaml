# Cut long recordings at silences; the output directory is then a corpus for any other recipe
corpus:
  max_duration: null

stages:
  slice:
    _target_: preprocess.stages.Cut
    min_seconds: 2
    max_seconds: 15 # never exceeded: with no silence in reach, the cut is at the quietest point
    silence_db: 35 # how far silence is below the recording's loud parts
    min_pause: 0.5 # a silence this long ends a segment
