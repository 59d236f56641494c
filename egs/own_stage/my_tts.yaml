# tts, with the mel band at the centre of gravity of each frame
defaults: [tts, _self_]
stages:
  centroid:
    _target_: centroid.Centroid
    power: 2
