# The fastspeech2 recipe, laid out for Amphion's FastSpeech 2
defaults: [fastspeech2, _self_]
layout: amphion_fastspeech2
repair: false # the mean of the channels at its own level, as Amphion reads it

keep:
  max:
    num_frames: 1000 # Amphion's dataset fails on a longer clip

stages:
  phones:
    punctuation: false # Amphion reads only phones and pauses in braces
  phone_ids:
    braces: true
    edge_silence: false
