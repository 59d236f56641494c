# python -m preprocess +recipe=egs/own_field/clean_tts.yaml keep.min.snr=25
defaults: [tts, _self_]
stages:
  snr:
    _target_: snr.Snr
keep:
  min:
    snr: 20
