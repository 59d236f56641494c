# The svc recipe, laid out for Amphion's singing voice conversion
defaults: [svc, _self_]
layout: amphion_svc
repair: false # the mean of the channels at its own level, as Amphion reads it

stages:
  content: null
  contentvec: # named after the folder that Amphion reads
    _target_: preprocess.stages.Ssl
    model: facebook/wav2vec2-base-960h # 768 wide; for a ContentVec checkpoint, also set projection: final_proj
    normalize: false
    output: contentvec
    speaker_output: null
