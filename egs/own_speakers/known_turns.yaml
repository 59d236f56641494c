# python -m preprocess +recipe=egs/own_speakers/known_turns.yaml corpus.path=interviews/
defaults: [curate, _self_]
stages:
  speakers: null
  turns:
    _target_: known_turns.KnownTurns
