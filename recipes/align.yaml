# Forced alignment: a TextGrid of words and phones for each clip, and a score that shows wrong transcripts
corpus:
  needs_text: true
  cues: true # subtitles or labels beside a recording make a clip of each cue

stages:
  phones:
    _target_: preprocess.stages.Pronunciations
    lexicon: null # a file of your own pronunciations, which come first
  align:
    _target_: preprocess.stages.Align
    fitted_from: null # another output directory, whose aligner is used in place of training one
    corrections: null # a folder of TextGrids that replace those of their clips
