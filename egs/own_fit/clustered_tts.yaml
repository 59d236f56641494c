# python -m preprocess +recipe=egs/own_fit/clustered_tts.yaml stages.clusters.count=32
defaults: [tts, _self_]
stages:
  clusters:
    _target_: clusters.Clusters
    sample_clips: 500
