# python -m preprocess +recipe=egs/own_audio/gated_tts.yaml stages.gate.reduction_db=12
defaults: [tts, _self_]
stages:
  gate:
    _target_: noise_gate.NoiseGate
