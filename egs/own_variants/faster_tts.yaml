# python -m preprocess +recipe=egs/own_variants/faster_tts.yaml 'stages.speed.speeds=[0.9,1.1,1.2]'
defaults: [tts, _self_]
stages:
  speed:
    _target_: speed.Speed
